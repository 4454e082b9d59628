// The words and limits of active-message frames. docs/wire-format.md specifies them.
#pragma once

#include <headway/active.hpp>

#include <cstddef>
#include <cstdint>

#include "protocol/wire.hpp"

namespace headway::protocol::wire {

// The word of `active` and `active_envelope`.
struct ActiveWord {
  // What the sender waits to hear. Unless it is nothing, the frame carries a ticket to answer with.
  enum Awaits : std::uint8_t { nothing, confirmation, result };

  HandlerId id;
  std::size_t header_size;  // 24 bits.
  std::uint8_t awaits;

  static constexpr ActiveWord unpack(std::uint64_t word) noexcept {
    return {static_cast<HandlerId>(word), (word >> 32U) & 0xff'ffffU,
            static_cast<std::uint8_t>(word >> 56U)};
  }
  [[nodiscard]] constexpr std::uint64_t pack() const noexcept {
    return id | std::uint64_t{header_size} << 32U | std::uint64_t{awaits} << 56U;
  }
};

static_assert(largest_active_header + sizeof(Envelope) <= transport::largest_body);

// How much of one sender's messages may await the return of their handlers.
inline constexpr std::size_t active_window = 512 * base::kibibyte;

// What one takes of that: its header and any payload that it carries, and the receiver's record.
constexpr std::size_t active_cost(std::size_t carried) noexcept { return carried + 512; }

}  // namespace headway::protocol::wire
