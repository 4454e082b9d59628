#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "protocol/payload.hpp"
#include "protocol/wire.hpp"
#include "transport/link.hpp"

namespace headway::protocol {

// How much one part of a session sends before it lets the rest of the worker have a turn.
inline constexpr std::size_t allowance_per_turn = 512 * base::kibibyte;

// The pieces of one frame.
struct Gathered {
  std::array<base::Bytes, transport::most_pieces> pieces;
  std::size_t count = 0;
  std::size_t size = 0;

  [[nodiscard]] bool full() const noexcept { return count == pieces.size(); }
  void add(base::Bytes piece) noexcept {
    pieces[count++] = piece;
    size += piece.size();
  }
  // Returns how many of the `wanted` bytes there was no place for.
  std::size_t take(Payload& payload, std::size_t wanted) noexcept {
    while (wanted > 0 && !full()) {
      add(payload.take(wanted));
      wanted -= pieces[count - 1].size();
    }
    return wanted;
  }
  [[nodiscard]] bool send(transport::Link& link, wire::Kind kind,
                          std::uint64_t word) const noexcept {
    return link.send(kind, word, std::span(pieces).first(count), size);
  }
};

// Sends one data frame from `payload`, of which `left` bytes are still to go, and moves both on.
// Returns its size, or zero if the link has no room.
inline std::size_t send_part(transport::Link& link, std::uint64_t stream, Payload& payload,
                             std::size_t& left) noexcept {
  Gathered frame;
  Payload rest = payload;
  frame.take(rest, std::min(left, link.largest_bulk()));
  if (!frame.send(link, wire::data, stream)) return 0;
  payload = rest;
  left -= frame.size;
  return frame.size;
}

// Sends a frame of two pieces: in a slot if it can, which spares the link's calls.
[[gnu::always_inline]] inline bool send_pair(transport::Link& link, transport::SlotWriter* slots,
                                             wire::Kind kind, std::uint64_t word, base::Bytes first,
                                             base::Bytes second) noexcept {
  const std::size_t size = first.size() + second.size();
  if (slots == nullptr || size > transport::inline_capacity || !slots->has_room()) {
    return link.send(kind, word, std::array{first, second}, size);
  }
  slots->publish(kind, word, size, [&](std::byte* to) {
    base::copy_tiny(to, first);
    base::copy_tiny(to + first.size(), second);
  });
  if (slots->needs_announcing()) link.announce();
  return true;
}

}  // namespace headway::protocol
