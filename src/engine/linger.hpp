#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/clock.hpp"

namespace headway::engine {

// Decides whether the engine, having run out of work, polls a little for more before it parks. That
// spares a wake-up in a dense stream. But if the other end needs this very CPU, it only keeps that
// waiting: so after each linger that found nothing, it leaves out twice as many.
class Linger {
 public:
  void note_work(base::Time now) noexcept {
    if (std::exchange(lingering_, false)) to_skip_after_failure_ = 0;
    dense_ = now - std::exchange(last_work_, now) < dense_gap;
  }

  // After a poll that found nothing.
  [[nodiscard]] bool go_on(base::Time now) noexcept {
    if (lingering_) {
      if (now < last_work_ + length) return true;
      lingering_ = false;
      to_skip_ = std::exchange(to_skip_after_failure_,
                               std::min(2 * to_skip_after_failure_ + 1, most_skipped));
    } else if (std::exchange(dense_, false)) {
      lingering_ = to_skip_ == 0;
      to_skip_ -= lingering_ ? 0 : 1;
    }
    dense_ = false;
    return lingering_;
  }

 private:
  static constexpr base::Duration length = std::chrono::microseconds(50);
  static constexpr base::Duration dense_gap = std::chrono::microseconds(250);
  static constexpr int most_skipped = 31;

  base::Time last_work_;
  bool dense_ = false;
  bool lingering_ = false;
  int to_skip_ = 0;
  int to_skip_after_failure_ = 0;
};

}  // namespace headway::engine
