// The records of the handshake. docs/wire-format.md specifies them.
#pragma once

#include <headway/error.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "os/crypto.hpp"
#include "os/handle.hpp"
#include "worker/handshake/contact.hpp"

namespace headway::worker {

inline constexpr std::uint16_t oldest_version = 1;
inline constexpr std::uint16_t newest_version = 1;

enum class RecordType : std::uint16_t {
  hello = 1,
  challenge,
  proof,
  welcome,
  greeting,
  choice,
  refusal,
};

// The same in every version, so that two sides with none in common can still say so.
struct RecordHeader {
  static constexpr std::array<char, 4> our_magic{'H', 'D', 'W', 'Y'};
  static constexpr std::size_t largest_body = 4096;

  std::array<char, 4> magic = our_magic;
  std::uint16_t oldest = oldest_version;
  std::uint16_t newest = newest_version;
  RecordType type{};
  std::uint16_t size = 0;
};

struct Record {
  std::vector<std::byte> bytes;  // Header and body.
  std::vector<os::Handle> handles;

  [[nodiscard]] RecordHeader header() const { return base::load<RecordHeader>(bytes.data()); }
};

using Nonce = std::array<std::byte, 16>;
using Token = std::array<std::byte, 16>;

enum class Credential : std::uint8_t { none, key, address };

// Each record lists its fields once, in wire order, for both writing and reading.

// What each side says of itself.
struct Introduction {
  std::uint64_t features = 0;  // None is defined. Those that both sides set are in use.
  Identity identity = 0;
  Nonce nonce{};
  std::uint64_t keep_alive_nanoseconds = 0;

  void fields(auto& visit) { visit(features, identity, nonce, keep_alive_nanoseconds); }
};

struct Hello {
  static constexpr RecordType type = RecordType::hello;
  Introduction from{};
  Credential credential = Credential::none;
  Identity wanted = 0;  // With an address.

  void fields(auto& visit) { visit(from, credential, wanted); }
};

struct Challenge {
  static constexpr RecordType type = RecordType::challenge;
  Introduction from{};

  void fields(auto& visit) { visit(from); }
};

struct Proof {
  static constexpr RecordType type = RecordType::proof;
  os::Digest digest{};

  void fields(auto& visit) { visit(digest); }
};

struct Offer {
  std::string transport;
  std::string refusal;  // Empty if it may be tried.

  void fields(auto& visit) { visit(transport, refusal); }
};

struct Welcome {
  static constexpr RecordType type = RecordType::welcome;
  static constexpr std::string_view local_prefix = "headway-";
  os::Digest digest{};
  Token token{};
  std::string local_name{};  // Of the socket for local channels.
  std::vector<Offer> offers{};

  void fields(auto& visit) { visit(digest, token, local_name, offers); }
};

// The first record each way on a transport's own channel.
struct LinkGreeting {
  static constexpr RecordType type = RecordType::greeting;
  Token token{};
  std::string transport{};
  std::vector<std::byte> bytes{};

  void fields(auto& visit) { visit(token, transport, bytes); }
};

struct Choice {
  static constexpr RecordType type = RecordType::choice;
  std::string transport{};
  std::vector<std::string> passed_over{};

  void fields(auto& visit) { visit(transport, passed_over); }
};

struct Refusal {
  static constexpr RecordType type = RecordType::refusal;
  enum class Reason : std::uint8_t { other, version, access, transport };
  Reason reason = Reason::other;
  std::string text{};

  static Refusal from(const Error& error);
  [[nodiscard]] Error to_error() const;

  void fields(auto& visit) { visit(reason, text); }
};

// Writes fields. A string or list is a 16-bit count, then its elements.
class FieldWriter {
 public:
  void operator()(auto&... fields) { (write(fields), ...); }
  [[nodiscard]] std::vector<std::byte> finish(RecordType type) &&;

 private:
  template <class Field>
  void write(Field& field) {
    if constexpr (requires { field.fields(*this); }) {
      field.fields(*this);
    } else if constexpr (std::is_trivially_copyable_v<Field>) {
      for (const std::byte byte : base::bytes_of(field)) bytes_.push_back(byte);
    } else {
      const auto count = static_cast<std::uint16_t>(field.size());
      write(count);
      for (auto& element : field) write(element);
    }
  }

  std::vector<std::byte> bytes_ = std::vector<std::byte>(sizeof(RecordHeader));
};

// Reads fields, and ignores any that a later version has put after them. Throws Error.
class FieldReader {
 public:
  // Also throws what a refusal says, if that came instead.
  FieldReader(const Record& record, RecordType expected);
  void operator()(auto&... fields) { (read(fields), ...); }

 private:
  void require(std::size_t bytes) const;

  template <class Field>
  void read(Field& field) {
    if constexpr (requires { field.fields(*this); }) {
      field.fields(*this);
    } else if constexpr (std::is_trivially_copyable_v<Field>) {
      require(sizeof field);
      field = base::load<Field>(rest_.data());
      rest_ = rest_.subspan(sizeof field);
    } else {
      std::uint16_t count = 0;
      read(count);
      require(count);  // Each element takes a byte at least.
      field.resize(count);
      for (auto& element : field) read(element);
    }
  }

  base::Bytes rest_;
};

template <class Body>
std::vector<std::byte> encode(Body body) {
  FieldWriter writer;
  writer(body);
  return std::move(writer).finish(Body::type);
}

template <class Body>
Body decode(const Record& record) {
  Body body;
  FieldReader(record, Body::type)(body);
  return body;
}

// Throws Error unless `header` is Headway's, of a version in common and a size that is allowed.
void check_header(const RecordHeader& header);

// The first two records, whole. They hold both sides' versions, features, identities and nonces.
struct Transcript {
  enum class Role : char { connector = 'C', listener = 'L' };

  [[nodiscard]] os::Digest prove(Role role, base::Bytes key) const {
    return os::hmac(key, {base::bytes_of(role), hello, challenge});
  }

  std::vector<std::byte> hello;
  std::vector<std::byte> challenge;
};

}  // namespace headway::worker
