#include <headway/engine/timer.hpp>

#include <mutex>
#include <string>
#include <vector>

#include "worker/engine_api/intervals.hpp"
#include "worker/engine_api/states.hpp"

namespace headway {

using detail::TimerState;

struct detail::TimerOwnerState {
  TimerOwnerState(engine::UserContext& owner, std::string_view timer_name)
      : context(owner), name(timer_name) {}

  Timer make(engine::Handler handler) const {
    worker::require_present(static_cast<bool>(handler), "handler");
    Timer timer;
    EngineAccess::state(timer) =
        worker::make_registered<TimerState>(*context, context->context, name, std::move(handler));
    return timer;
  }

  // Timers are destroyed without the mutex, since that may wait, and runs the user's destructors.
  void add(engine::Handler handler, base::Time due, base::Duration period) {
    Timer timer = make(std::move(handler));
    TimerState& state = *EngineAccess::state(timer);
    if (period == base::Duration::zero()) state.make_single_use();
    std::vector<Timer> spent;
    const std::scoped_lock lock(mutex);
    if (retired) return;
    if (timers.size() == timers.capacity()) spent = take_spent();
    timers.push_back(std::move(timer));
    state.start(due, period);
  }

  std::vector<Timer> take_spent() {
    const auto first = std::partition(timers.begin(), timers.end(), [](const Timer& timer) {
      return !EngineAccess::state(timer)->spent();
    });
    std::vector<Timer> spent(std::make_move_iterator(first), std::make_move_iterator(timers.end()));
    timers.erase(first, timers.end());
    timers.reserve(2 * timers.size());  // So that the next look is far off.
    return spent;
  }

  std::vector<Timer> take_all(bool for_good) noexcept {
    const std::scoped_lock lock(mutex);
    retired |= for_good;
    engine::Engine& engine = context->context.engine();
    for (const Timer& timer : timers) {
      TimerState& state = *EngineAccess::state(timer);
      state.start(base::never);
      const engine::Engine::Guard guard = engine.lock();
      if (const std::uint64_t run = engine.dispatcher().run_number(state)) last_run = run;
    }
    return std::exchange(timers, {});
  }

  // Returns whether a timer may have been added meanwhile.
  bool drop_and_wait(bool for_good) noexcept {
    const bool had_any = !take_all(for_good).empty();
    engine::Engine::Guard guard = context->context.engine().lock();
    return context->context.engine().dispatcher().await_run(guard, last_run) || had_any;
  }

  const engine::ContextReference context;
  const std::string name;
  std::mutex mutex;
  std::vector<Timer> timers;
  bool retired = false;
  // Under the engine's mutex. Whoever took the timers, each later drop must wait for this run too.
  std::uint64_t last_run = 0;
};

TimerOwner::TimerOwner(Context& context, std::string_view name)
    : state_(std::make_unique<detail::TimerOwnerState>(worker::EngineAccess::of(context), name)) {}

TimerOwner::~TimerOwner() { drop_all(); }

void TimerOwner::after(Interval delay, Function<void()> handler) {
  state_->add(std::move(handler), worker::time_after(delay), {});
}

void TimerOwner::every(Interval period, Function<void()> handler) {
  const base::Duration length = worker::positive(period, "a timer's period");
  state_->add(std::move(handler), base::Clock::now() + length, length);
}

void TimerOwner::drop_all() noexcept {
  if (state_->context->context.inherited()) return;
  while (state_->drop_and_wait(false)) {
  }
}

void TimerOwner::retire_with(Function<void()> holder) {
  if (state_->context->context.inherited()) return;
  // One last timer of the context, which therefore runs after any other has ended.
  struct Last {
    Timer timer;
    engine::Handler holder;
  };
  Last* last = nullptr;
  try {
    auto owned = std::make_unique<Last>();
    last = owned.get();
    Timer timer =
        state_->make([last = std::move(owned), &engine = state_->context->context.engine()] {
          if (!engine.is_this_thread() && engine.running()) return last->timer.fire_now();
          last->timer.remove();
        });
    last->timer = std::move(timer);
  } catch (const std::exception&) {
    state_->drop_and_wait(true);
    return;
  }
  for (Timer& timer : state_->take_all(true)) timer.remove_without_waiting();
  last->holder = std::move(holder);
  last->timer.fire_now();
}

}  // namespace headway
