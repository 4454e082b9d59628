#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.hpp"
#include "transport/slot.hpp"

namespace headway::transport {

// What goes before a frame's body on links that send frames one after another.
struct FrameHeader {
  // The kind (8 bits) below the body's size (24), then the word.
  static constexpr std::size_t encoded_size = 12;

  Kind kind;
  std::uint64_t word;
  std::size_t size;

  static FrameHeader read(const std::byte* from) noexcept {
    const auto control = base::load<std::uint32_t>(from);
    return {static_cast<Kind>(control), base::load<std::uint64_t>(from + 4), control >> 8U};
  }
  void write(std::byte* to) const noexcept {
    base::store(to, static_cast<std::uint32_t>(kind | size << 8U));
    base::store(to + 4, word);
  }
};

}  // namespace headway::transport
