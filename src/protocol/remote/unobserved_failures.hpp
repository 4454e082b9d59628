#pragma once

#include <cstdint>
#include <system_error>
#include <utility>

#include "base/fifo.hpp"

namespace headway::protocol {

// The failures of detached accesses, each kept for the first flush that was started after it.
// Flushes divide accesses into rounds.
class UnobservedFailures {
 public:
  [[nodiscard]] std::uint64_t round() const noexcept { return oldest_round_ + ended_.size(); }
  [[nodiscard]] bool empty() const noexcept { return !present_ && ended_.empty(); }

  void note(std::uint64_t round, std::error_code failure) noexcept {
    const std::uint64_t index = round - oldest_round_;
    std::error_code& first = index < ended_.size() ? ended_[index] : present_;
    if (!first) first = failure;
  }

  // For a new flush. Throws bad_alloc.
  void end_round() {
    ended_.make_room(1);
    ended_.push_back(std::exchange(present_, {}));
  }

  // For the flush that ended `round`. Those of earlier rounds are left if they were cancelled.
  [[nodiscard]] std::error_code take_until(std::uint64_t round) noexcept {
    std::error_code first;
    for (; oldest_round_ <= round; ++oldest_round_, ended_.pop_front()) {
      if (!first) first = ended_.front();
    }
    return first;
  }

 private:
  std::error_code present_;
  base::Fifo<std::error_code> ended_;
  std::uint64_t oldest_round_ = 0;
};

}  // namespace headway::protocol
