#pragma once

#include <headway/engine/types.hpp>

#include <string_view>

#include "base/clock.hpp"
#include "base/failure.hpp"

namespace headway::worker {

// These throw Error.
inline base::Time time_after(Interval delay) {
  if (delay.value() < base::Duration::zero()) {
    throw base::failure(Errc::bad_argument, "a timer's delay cannot be negative, and this is {} ns",
                        delay.value().count());
  }
  return base::Clock::now() + delay.value();
}

inline base::Duration positive(Interval interval, std::string_view what) {
  if (interval.value() <= base::Duration::zero()) {
    throw base::failure(Errc::bad_argument, "{} must be above zero, and this is {} ns", what,
                        interval.value().count());
  }
  return interval.value();
}

}  // namespace headway::worker
