#include "engine/timer.hpp"

#include "engine/engine.hpp"

namespace headway::engine {

void Timer::start(base::Time when, base::Duration period) noexcept {
  Engine& owner = engine();
  const Engine::Guard guard = owner.lock();
  const bool stale_alarm = owner.withdraw(*this);
  const base::Time alarm =
      when == base::never
          ? base::never
          : owner.timers().add(*this, when, period, pace_ == Pace::user ? Pace::user : Pace::exact);
  if (stale_alarm) return owner.reset_alarm();
  owner.advance_alarm(alarm);
}

bool Timer::cancel() noexcept {
  Engine& owner = engine();
  Engine::Guard guard = owner.lock();
  const bool was_pending = linked() || period_ != base::Duration::zero();
  owner.dispatcher().silence(guard, *this);
  return was_pending;
}

bool Timer::pending() const noexcept {
  const Engine::Guard guard = engine().lock();
  return linked() || period_ != base::Duration::zero();
}

bool Timer::spent() const noexcept {
  const Engine::Guard guard = engine().lock();
  return !handler_ && engine().dispatcher().run_number(*this) == 0;
}

base::Time TimerTable::add(Timer& timer, base::Time due, base::Duration period,
                           Pace pace) noexcept {
  timer.due_ = due;
  timer.period_ = period;
  timer.pace_ = pace;
  timer.expired_ = false;
  timer.place_ = Event::Place::wheel;
  wheel(pace).insert(timer);
  return pace == Pace::exact ? due : pace == Pace::user ? round_up(due) : base::never;
}

base::Time TimerTable::repeat(Timer& timer, base::Time now) noexcept {
  const base::Duration period = timer.period_;
  if (period == base::Duration::zero()) return base::never;
  const base::Time due = timer.due_ > now ? timer.due_ : now + period - (now - timer.due_) % period;
  return add(timer, due, period, timer.pace_);
}

bool TimerTable::erase(Timer& timer) noexcept {
  if (timer.pace_ != Pace::exact) {
    Wheel::erase(timer);
    return false;
  }
  wheel(Pace::exact).erase_exactly(timer);
  return true;
}

std::optional<base::Time> TimerTable::take_expiry(Timer& timer) noexcept {
  if (!std::exchange(timer.expired_, false)) return std::nullopt;
  return timer.due_;
}

Timer* TimerTable::pop_due(base::Time now) noexcept {
  for (Wheel& each : wheels_) {
    while (Timer* const timer = each.pop_due(now)) {
      const auto again = timer->kind_ == Event::Kind::filtered_timer
                             ? static_cast<FilteredTimer*>(timer)->filter_(now)
                             : std::nullopt;
      if (!again) {
        timer->expired_ = timer->pace_ != Pace::lax;
        return timer;
      }
      if (again->until != base::never) add(*timer, again->until, {}, again->pace);
    }
  }
  return nullptr;
}

base::Time TimerTable::next_alarm() noexcept {
  return std::min(wheel(Pace::exact).earliest(), round_up(wheel(Pace::user).earliest()));
}

base::Time TimerTable::round_up(base::Time time) const noexcept {
  if (resolution_ == base::Duration::zero() || time > base::never - resolution_) return time;
  const base::Duration past = time.time_since_epoch() % resolution_;
  return past == base::Duration::zero() ? time : time - past + resolution_;
}

}  // namespace headway::engine
