#include "os/crypto.hpp"

#include <sodium.h>

#include "base/failure.hpp"

namespace headway::os {
namespace {

void initialise() {
  static const int status = sodium_init();
  if (status < 0) {
    throw Error(std::make_error_code(std::errc::io_error), "libsodium failed to initialise");
  }
}

const unsigned char* octets(base::Bytes bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

void fill_random(base::MutableBytes bytes) {
  initialise();
  randombytes_buf(bytes.data(), bytes.size());
}

Digest hmac(base::Bytes key, std::initializer_list<base::Bytes> parts) {
  initialise();
  static constexpr unsigned char no_key = 0;  // libsodium takes no null pointer.
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, key.empty() ? &no_key : octets(key), key.size());
  for (const base::Bytes part : parts) {
    crypto_auth_hmacsha256_update(&state, octets(part), part.size());
  }
  Digest digest;
  crypto_auth_hmacsha256_final(&state, reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

bool secretly_equal(base::Bytes left, base::Bytes right) noexcept {
  return left.size() == right.size() && sodium_memcmp(left.data(), right.data(), left.size()) == 0;
}

}  // namespace headway::os
