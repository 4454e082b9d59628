#include "support/payload.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace headway::test {
namespace {

// Work goes by blocks, so that the sanitizers check one memcpy rather than each word.
constexpr std::size_t block_size = 4_KiB;
using Block = std::array<std::uint64_t, block_size / sizeof(std::uint64_t)>;

__attribute__((no_sanitize("address", "thread", "undefined"))) void generate(std::uint64_t* words,
                                                                             std::size_t size,
                                                                             std::uint64_t offset,
                                                                             std::uint64_t seed) {
  for (std::size_t at = 0; at < size; at += sizeof *words) {
    const std::uint64_t mixed = (offset + at + 1 + seed * 0xd1342543de82ef95) * 0x9e3779b97f4a7c15;
    words[at / sizeof *words] = (mixed ^ (mixed >> 29U)) | 1U;
  }
}

template <class Expect>
testing::AssertionResult compare(std::span<const std::byte> bytes, Expect expect) {
  Block block;
  for (std::size_t offset = 0; offset < bytes.size(); offset += block_size) {
    const auto actual = bytes.subspan(offset, std::min(block_size, bytes.size() - offset));
    expect(block, actual.size(), offset);
    if (std::memcmp(actual.data(), block.data(), actual.size()) == 0) continue;
    const auto wrong = std::ranges::mismatch(actual, std::as_bytes(std::span(block))).in1;
    return testing::AssertionFailure() << "byte " << &*wrong - bytes.data() << " of "
                                       << bytes.size() << " is " << std::to_integer<int>(*wrong);
  }
  return testing::AssertionSuccess();
}

}  // namespace

Bytes::Bytes(std::size_t size) : data_(new std::byte[size]), size_(size) { wipe(*this); }

void fill(std::span<std::byte> bytes, std::uint64_t seed) {
  Block block;
  for (std::size_t offset = 0; offset < bytes.size(); offset += block_size) {
    const std::size_t size = std::min(block_size, bytes.size() - offset);
    generate(block.data(), size, offset, seed);
    std::memcpy(&bytes[offset], block.data(), size);
  }
}

Bytes pattern(std::size_t size, std::uint64_t seed) {
  Bytes bytes(size);
  fill(bytes, seed);
  return bytes;
}

testing::AssertionResult holds(std::span<const std::byte> bytes, std::uint64_t seed) {
  return compare(bytes, [&](Block& block, std::size_t size, std::size_t offset) {
    generate(block.data(), size, offset, seed);
  });
}

void wipe(std::span<std::byte> bytes) {
  if (!bytes.empty()) std::memset(bytes.data(), std::to_integer<int>(blank), bytes.size());
}

testing::AssertionResult untouched(std::span<const std::byte> bytes) {
  return compare(bytes, [](Block& block, std::size_t size, std::size_t /*offset*/) {
    std::memset(block.data(), std::to_integer<int>(blank), size);
  });
}

__attribute__((no_sanitize("thread"))) std::byte peek(const std::byte& byte) {
  return *static_cast<const volatile std::byte*>(&byte);
}

}  // namespace headway::test
