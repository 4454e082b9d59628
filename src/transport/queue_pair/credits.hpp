#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "transport/queue_pair/wire.hpp"

namespace headway::transport::queue_pair {

// One end's account of the receives that both have posted, so that no message finds none.
//
// Credits return on any message, or on a service message, for which each end keeps one more
// receive. One is enough: a peer that needs another has spent the last one's credits, and so has
// said that it took it.
class Credits {
 public:
  static constexpr std::uint32_t least_window = 4;
  static constexpr std::uint32_t widest_window = 128;

  // The peer may have this many messages under way.
  [[nodiscard]] std::uint32_t window() const noexcept { return window_; }
  // For receives that have been posted.
  void widen(std::uint32_t more) noexcept {
    window_ += more;
    owed_ += more;
  }

  [[nodiscard]] bool can_send() const noexcept { return own_ > 0; }
  [[nodiscard]] MessageHeader spend() noexcept {
    return repay(--own_ == 0 ? MessageHeader::wants_more : 0);
  }
  [[nodiscard]] bool is_service_due() const noexcept {
    return service_free_ && owed_ > 0 && owed_ >= window_ / 2;
  }
  [[nodiscard]] MessageHeader serve() noexcept {
    service_free_ = false;
    return repay(MessageHeader::service);
  }

  // The message's receive must be posted again before the next one is sent. These two return false
  // if the peer broke the protocol.
  [[nodiscard]] bool on_message(const MessageHeader& header) noexcept {
    own_ += header.credits;
    service_free_ |= (header.flags & MessageHeader::service_taken) != 0;
    const bool had_room = (header.flags & MessageHeader::service) != 0
                              ? !std::exchange(took_service_, true)
                              : ++owed_ <= window_;
    return had_room && own_ <= most_credits;
  }
  [[nodiscard]] bool on_surrender(std::uint64_t credits) noexcept {
    if (credits > window_ - std::max(owed_, least_window)) return false;
    window_ -= static_cast<std::uint32_t>(credits);
    return true;
  }

  // Keeps one, for the message that says so, which must be the next.
  [[nodiscard]] std::uint32_t surrender(std::uint64_t most) noexcept {
    const auto given =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(most, own_ - std::min(own_, 1U)));
    own_ -= given;
    return given;
  }

 private:
  static constexpr std::uint32_t most_credits = 0xffff;

  MessageHeader repay(unsigned flags) noexcept {
    if (std::exchange(took_service_, false)) flags |= MessageHeader::service_taken;
    return {static_cast<std::uint16_t>(std::exchange(owed_, 0)), static_cast<std::uint16_t>(flags)};
  }

  std::uint32_t own_ = 0;
  std::uint32_t window_ = 0;
  std::uint32_t owed_ = 0;
  bool service_free_ = true;
  bool took_service_ = false;
};

}  // namespace headway::transport::queue_pair
