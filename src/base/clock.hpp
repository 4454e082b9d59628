#pragma once

#include <chrono>

namespace headway::base {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

inline constexpr Time never = Time::max();

}  // namespace headway::base
