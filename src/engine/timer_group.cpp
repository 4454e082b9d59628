#include "engine/timer_group.hpp"

#include <algorithm>
#include <bit>

#include "engine/engine.hpp"

namespace headway::engine {

TimerGroup::Member::Member(TimerGroup& group, std::string_view name, Handler handler)
    : Event(group.context_, name, std::move(handler)), group_(group) {
  const Engine::Guard guard = engine().lock();
  // So that it does not run for a time that came before it did.
  const base::Time now = base::Clock::now();
  if (group.next_time(group.reported_until_) > now) group.reported_until_ = now;
  ++group.members_;
  step_ = group.emptiest_step();
  Step& step = group.steps_[step_];
  step.members.push_back(*this);
  if (step.count++ == 0) group.schedule();
}

void TimerGroup::Member::leave() noexcept {
  if (retired()) return;
  const Engine::Guard guard = engine().lock();
  if (!base::ListNode<InStep>::linked()) return;
  base::ListNode<InStep>::unlink();
  --group_.members_;
  if (--group_.steps_[step_].count == 0) group_.schedule();
}

TimerGroup::TimerGroup(Context& context, base::Duration period, std::size_t steps, Pace pace)
    : context_(context),
      period_(period),
      pace_(pace),
      steps_(steps),
      timer_(
          context, "timer group", [] {}, [this](base::Time now) { return report_members(now); }) {}

// Among equals, in the order of their numbers read backwards in binary: so a few lie far apart too.
std::size_t TimerGroup::emptiest_step() const noexcept {
  const std::size_t span = std::bit_ceil(steps_.size());
  std::size_t best = 0;
  for (std::size_t count = 1, reversed = 0; count < span; ++count) {
    std::size_t bit = span / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed |= bit;
    const std::size_t step = reversed * steps_.size() / span;
    if (steps_[step].count < steps_[best].count) best = step;
  }
  return best;
}

base::Time TimerGroup::next_time(std::size_t step, base::Time after) const noexcept {
  using Count = base::Duration::rep;
  const base::Duration offset =
      period_ / static_cast<Count>(steps_.size()) * static_cast<Count>(step);
  const base::Time time = after - after.time_since_epoch() % period_ + offset;
  return time > after ? time : time + period_;
}

base::Time TimerGroup::next_time(base::Time after) const noexcept {
  base::Time next = base::never;
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    if (steps_[step].count > 0) next = std::min(next, next_time(step, after));
  }
  return next;
}

FilteredTimer::Postponement TimerGroup::report_members(base::Time now) noexcept {
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    if (steps_[step].count == 0 || next_time(step, reported_until_) > now) continue;
    steps_[step].members.for_each([this](Member& member) { context_.engine().report(member); });
  }
  reported_until_ = std::max(reported_until_, now);
  return {next_time(reported_until_), pace_};
}

void TimerGroup::schedule() noexcept {
  Engine& engine = context_.engine();
  static_cast<void>(engine.withdraw(timer_));
  if (members_ > 0) engine.timers().add(timer_, next_time(reported_until_), {}, pace_);
  engine.reset_alarm();
}

}  // namespace headway::engine
