// What the public timers and watches point to.
#pragma once

#include "worker/engine_api/access.hpp"

namespace headway::detail {

struct TimerState final : engine::Timer {
  TimerState(engine::Context& context, std::string_view name, engine::Handler handler)
      : Timer(context, name.empty() ? "timer" : name, std::move(handler), engine::Pace::user) {}
};
// With the allocator's header and the handle, that makes 88 bytes.
static_assert(sizeof(TimerState) <= 72);

struct WatchState final : engine::Watch {
  WatchState(engine::Context& context, std::string_view name, Descriptor descriptor,
             engine::Handler handler)
      : Watch(context, name, descriptor, std::move(handler), Mode::level) {}
};

}  // namespace headway::detail
