#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "base/clock.hpp"
#include "engine/event.hpp"
#include "engine/timer_wheel.hpp"

namespace headway::engine {

// How the engine wakes for a timer.
enum class Pace : std::uint8_t {
  exact,  // On time, and not at all once it is cancelled, which may cost a system call.
  user,   // On a multiple of the resolution. Cancelling is free, but may leave one wake-up.
  lax,    // Some milliseconds late, on an interrupt that was coming anyway.
};

// Never fires early. After a `start` or `cancel`, an earlier start that has yet to run does not.
class Timer : public Event {
 public:
  Timer(Context& context, std::string_view name, Handler handler, Pace pace = Pace::exact)
      : Timer(Kind::timer, context, name, std::move(handler), pace) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { retire(Wait::yes); }

  // With a period, it fires again at each multiple after `when` that finds it idle.
  void start(base::Time when, base::Duration period = {}) noexcept;
  void start(base::Duration delay) noexcept { start(base::Clock::now() + delay); }
  // Keeps a periodic schedule.
  void start_now() noexcept { raise(); }
  // Waits for a run on another thread. Returns whether it was pending.
  bool cancel() noexcept;

  [[nodiscard]] bool pending() const noexcept;
  // Whether a single-use one has run, and so holds no handler.
  [[nodiscard]] bool spent() const noexcept;
  [[nodiscard]] base::Time due() const noexcept { return due_; }

 protected:
  Timer(Kind kind, Context& context, std::string_view name, Handler handler, Pace pace)
      : Event(kind, context, name, std::move(handler)), pace_(pace) {}

 private:
  friend class TimerTable;

  Pace pace_;
  bool expired_ = false;  // It is queued because its time came, so it can be late.
  base::Time due_;
  base::Duration period_{};
};

// A timer that can look at an atomic when it is due and go round again, disturbing nobody.
class FilteredTimer : public Timer {
 public:
  struct Postponement {
    base::Time until;
    Pace pace;
  };
  // Runs on the engine's thread, without the context and with the engine locked. Nothing means that
  // the handler is to run.
  using Filter = std::function<std::optional<Postponement>(base::Time now)>;

  FilteredTimer(Context& context, std::string_view name, Handler handler, Filter filter)
      : Timer(Kind::filtered_timer, context, name, std::move(handler), Pace::exact),
        filter_(std::move(filter)) {}
  FilteredTimer(const FilteredTimer&) = delete;
  FilteredTimer& operator=(const FilteredTimer&) = delete;
  ~FilteredTimer() { retire(Wait::yes); }

 private:
  friend class TimerTable;

  Filter filter_;
};

// One engine's pending timers. Under its mutex.
class TimerTable {
 public:
  void set_resolution(base::Duration resolution) noexcept { resolution_ = resolution; }

  // These two return when the engine must wake for it; `never` if that is not the alarm's business.
  // The timer must be in no list.
  base::Time add(Timer& timer, base::Time due, base::Duration period, Pace pace) noexcept;
  // After a run that ended at `now`.
  base::Time repeat(Timer& timer, base::Time now) noexcept;

  // Takes it out of its wheel. Returns whether the alarm should be set anew.
  bool erase(Timer& timer) noexcept;
  static void forget_schedule(Timer& timer) noexcept {
    timer.period_ = {};
    timer.expired_ = false;
  }
  // When it was due, if that is why it is about to run.
  static std::optional<base::Time> take_expiry(Timer& timer) noexcept;

  // The next whose handler is to run, or null.
  [[nodiscard]] Timer* pop_due(base::Time now) noexcept;
  [[nodiscard]] bool empty() noexcept { return std::min(next_alarm(), next_lax()) == base::never; }
  [[nodiscard]] base::Time next_alarm() noexcept;
  [[nodiscard]] base::Time next_lax() noexcept { return wheel(Pace::lax).earliest(); }

 private:
  using Wheel = TimerWheel<Timer, Event>;

  Wheel& wheel(Pace pace) noexcept { return wheels_[static_cast<std::size_t>(pace)]; }
  [[nodiscard]] base::Time round_up(base::Time time) const noexcept;

  base::Duration resolution_{};
  std::array<Wheel, 3> wheels_;
};

}  // namespace headway::engine
