#include <headway/engine/timer.hpp>

#include "engine/timer_group.hpp"
#include "worker/engine_api/intervals.hpp"
#include "worker/engine_api/states.hpp"

namespace headway {

struct detail::TimerGroupState {
  engine::ContextReference context;
  engine::TimerGroup group;
};

// The first base keeps the group for as long as the second needs it.
struct detail::GroupTimerState final : std::shared_ptr<TimerGroupState>,
                                       engine::TimerGroup::Member {
  GroupTimerState(const std::shared_ptr<TimerGroupState>& owner, std::string_view name,
                  engine::Handler handler)
      : shared_ptr(owner), Member(owner->group, name, std::move(handler)) {}
};

namespace {

using detail::TimerState;
using worker::EngineAccess;

constexpr std::size_t most_steps = 4096;

base::Time in_range(base::Time time) noexcept {
  return std::clamp(time, base::Time{}, base::never - base::Duration(1));
}

// Null if it is empty or inherited.
TimerState* find(const Timer& timer) noexcept {
  TimerState* const state = EngineAccess::state(timer);
  return state != nullptr && !state->context().inherited() ? state : nullptr;
}

TimerState& usable(const Timer& timer) {
  TimerState* const state = EngineAccess::state(timer);
  worker::require_present(state != nullptr, "timer");
  worker::require_own(state->context());
  return *state;
}

}  // namespace

Timer::Timer(Context& context, Function<void()> handler, std::string_view name) {
  worker::require_present(static_cast<bool>(handler), "handler");
  engine::UserContext& owner = EngineAccess::of(context);
  EngineAccess::state(*this) =
      worker::make_registered<TimerState>(owner, owner.context, name, std::move(handler));
}

void Timer::start(Interval delay) { usable(*this).start(worker::time_after(delay)); }

void Timer::start_at(Clock::time_point time) { usable(*this).start(in_range(time)); }

void Timer::start_periodic(Interval period) {
  start_periodic(period, Clock::now() + period.value());
}

void Timer::start_periodic(Interval period, Clock::time_point first) {
  usable(*this).start(in_range(first), worker::positive(period, "a timer's period"));
}

void Timer::fire_now() { usable(*this).start_now(); }

bool Timer::cancel() noexcept {
  TimerState* const state = find(*this);
  return state != nullptr && state->cancel();
}

bool Timer::pending() const noexcept {
  const TimerState* const state = find(*this);
  return state != nullptr && state->pending();
}

void detail::remove(TimerState*& state, Wait wait) noexcept { worker::unregister(state, wait); }

TimerGroup::TimerGroup(Context& context, Interval period, std::size_t steps) {
  const base::Duration length = worker::positive(period, "a timer group's period");
  if (steps == 0 || steps > most_steps || std::cmp_greater(steps, length.count())) {
    throw base::failure(
        Errc::bad_argument,
        "a timer group has from 1 to {} steps of at least 1 ns, and not {} in {} ns", most_steps,
        steps, length.count());
  }
  engine::UserContext& owner = EngineAccess::of(context);
  state_ = {new detail::TimerGroupState{engine::ContextReference(owner),
                                        {owner.context, length, steps, engine::Pace::user}},
            worker::DeleteUnlessInherited{}};
}

GroupTimer TimerGroup::add(Function<void()> handler, std::string_view name) {
  worker::require_present(state_ != nullptr, "timer group");
  worker::require_present(static_cast<bool>(handler), "handler");
  GroupTimer timer;
  EngineAccess::state(timer) = worker::make_registered<detail::GroupTimerState>(
      *state_->context, state_, name.empty() ? "group timer" : name, std::move(handler));
  return timer;
}

void detail::remove(GroupTimerState*& state, Wait wait) noexcept {
  worker::unregister(state, wait, [](GroupTimerState& member) { member.leave(); });
}

}  // namespace headway
