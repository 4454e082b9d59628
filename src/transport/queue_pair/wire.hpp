#pragma once

// What links on queue pairs say to each other. docs/wire-format.md specifies it.

#include <array>
#include <cstddef>
#include <cstdint>

#include "memory/device.hpp"
#include "transport/slot.hpp"

namespace headway::transport::queue_pair {

// A secret of the listener's that names one link.
using Cookie = std::array<std::byte, 16>;

// The private data of a connection request, and of its acceptance.
struct Card {
  enum class Purpose : std::uint64_t { messages, dialers_lane, listeners_lane };

  Cookie cookie{};
  Purpose purpose{};
  memory::Place proof{};  // On iWARP, a byte that may be read to learn that writes have landed.
};
static_assert(sizeof(Card) == 40);

// Every message starts with this. Frames follow, unless it is a service message.
struct MessageHeader {
  enum Flag : std::uint16_t {
    service = 1,        // It needs no credit.
    service_taken = 2,  // Another service message may come.
    wants_more = 4,     // It took its sender's last credit.
  };

  std::uint16_t credits = 0;
  std::uint16_t flags = 0;
};

inline constexpr std::size_t largest_message = 4352;

// The kind of the frames that stay within links. Their word is a Notice, below any amount.
inline constexpr Kind notice_kind = 0;
inline constexpr unsigned notice_bits = 8;
enum class Notice : std::uint8_t {
  nothing,
  recall,     // At most this many credits. Asks for `surrender`.
  surrender,  // Credits that go back unused.
  open_lane,  // From the listener, which cannot dial. Asks for one of the next two.
  lane_open,
  lane_refused,
  close_lane,  // The sender's. Asks for the next.
  lane_closed,
};

}  // namespace headway::transport::queue_pair
