/// @file
/// Handlers for times.
#pragma once

#include <headway/engine/context.hpp>
#include <headway/engine/registration.hpp>
#include <headway/engine/types.hpp>
#include <headway/export.hpp>
#include <headway/function.hpp>

#include <chrono>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

namespace headway {

namespace detail {
struct TimerGroupState;
struct TimerOwnerState;
}  // namespace detail

/// Calls a handler once or periodically, and never early. Each start replaces the one before, even
/// if that has fallen due and waits for the context, though not a run that has begun. Starting
/// throws `Error` if this is empty.
class HEADWAY_EXPORT Timer : public Registration<detail::TimerState> {
 public:
  /// The clock that timers go by.
  using Clock = std::chrono::steady_clock;

  /// An empty one.
  constexpr Timer() noexcept = default;

  /// A timer that has not been started. Throws `Error` if the engine is stopped or cannot start.
  Timer(Context& context, Function<void()> handler, std::string_view name = {});

  /// Fires once, after `delay`. Throws `Error`, and changes nothing, if that is negative.
  void start(Interval delay);
  /// Fires once, at `time`, or at once if that has passed.
  void start_at(Clock::time_point time);

  /// Fires after each `period` from now, without drift. Times that pass before a run has ended are
  /// skipped. Throws `Error`, and changes nothing, unless `period` is above zero.
  void start_periodic(Interval period);
  /// The same, but first at `first`.
  void start_periodic(Interval period, Clock::time_point first);

  /// Fires as soon as the engine can, whether or not it was started. That uses up a single start,
  /// and leaves a periodic schedule as it is.
  void fire_now();

  /// Stops it until the next start, and returns whether it was pending. Like `remove`, it waits for
  /// a run on another thread, and undoes any start by that run.
  bool cancel() noexcept;

  /// Whether it will fire.
  [[nodiscard]] bool pending() const noexcept;
};

/// One handler of a `TimerGroup`.
using GroupTimer = Registration<detail::GroupTimerState>;

/// Spreads many periodic handlers evenly over their common period, on one underlying timer. Any
/// thread or handler may use it, and its timers may outlive it.
class HEADWAY_EXPORT TimerGroup {
 public:
  /// The engine wakes for it at most `steps` times in each `period`. Throws `Error` unless both are
  /// above zero, with at most 4096 steps of at least a nanosecond.
  TimerGroup(Context& context, Interval period, std::size_t steps = 16);

  /// Calls `handler` once in each period, at the step that has the fewest handlers. So the first
  /// call comes within one period. Throws `Error` if the engine is stopped or cannot start.
  GroupTimer add(Function<void()> handler, std::string_view name = {});

 private:
  std::shared_ptr<detail::TimerGroupState> state_;
};

/// The timers of one object, which need no handle each. From the first until they are dropped, it
/// counts as a registration. Any thread or handler may use it.
class HEADWAY_EXPORT TimerOwner {
 public:
  /// One with no timers. They will belong to `context`, and have `name`.
  explicit TimerOwner(Context& context, std::string_view name = {});
  TimerOwner(const TimerOwner&) = delete;
  TimerOwner& operator=(const TimerOwner&) = delete;
  /// As `drop_all`.
  ~TimerOwner();

  /// Calls `handler` once, after `delay`. Throws `Error` as `Timer` does.
  void after(Interval delay, Function<void()> handler);
  /// Calls `handler` after each `period`. Throws `Error` as `Timer` does.
  void every(Interval period, Function<void()> handler);

  /// Removes every timer as `Timer::remove` does, with any that a running one adds meanwhile.
  void drop_all() noexcept;

  /// Drops every timer, present and future, without waiting. Then has the engine's thread destroy
  /// `object`, of which this may be a member, once none is running. If the engine is stopped, it
  /// waits instead, and destroys `object` here.
  template <class Object>
  void retire(std::unique_ptr<Object> object) {
    retire_with([held = std::move(object)] {});
  }

 private:
  void retire_with(Function<void()> holder);

  std::unique_ptr<detail::TimerOwnerState> state_;
};

}  // namespace headway
