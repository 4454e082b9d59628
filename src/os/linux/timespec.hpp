#pragma once

#include <ctime>

#include "base/clock.hpp"

namespace headway::os {

inline timespec to_timespec(base::Duration duration) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return {.tv_sec = seconds.count(), .tv_nsec = (duration - seconds).count()};
}

}  // namespace headway::os
