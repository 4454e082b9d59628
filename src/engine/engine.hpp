#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "base/clock.hpp"
#include "engine/context.hpp"
#include "engine/timer_heap.hpp"
#include "os/poller.hpp"

namespace headway::engine {

class Timer;
class Watch;

// A thread that waits for descriptors and timers, and runs their handlers in their contexts. It
// sleeps with no timeout while no timer is pending.
class Engine {
 public:
  // The thread stops when the last copy goes, which must follow its last event and happen with no
  // context held. That may be on the thread itself.
  static std::shared_ptr<Engine> start(std::string name);
  // The one that the process's workers share.
  static std::shared_ptr<Engine> shared();

  Engine();

  [[nodiscard]] bool is_this_thread() const noexcept;

 private:
  friend class Timer;
  friend class Watch;

  void run() noexcept;
  void stop() noexcept;
  base::Time prepare_to_sleep() noexcept;
  void collect(std::span<const os::Poller::Key> ready) noexcept;
  void expire(TimerHeap& heap, base::Time now) noexcept;
  void report(Event& event) noexcept;
  void set_alarm() noexcept;
  static void forget(Event& event) noexcept { event.context_.forget_missed(event); }

  os::Poller poller_;
  os::Alarm alarm_;
  std::thread thread_;

  std::mutex mutex_;  // For what follows. Never held across a handler.
  bool stopping_ = false;
  bool awake_ = true;  // It will set the alarm itself before it sleeps.
  base::Time alarm_time_ = base::never;
  TimerHeap exact_;  // On the alarm.
  TimerHeap lax_;    // On the poller's timeout, which has slack.
  std::size_t timers_ = 0;
  // Keys are never reused, so a report that outlives its watch finds nothing.
  std::unordered_map<os::Poller::Key, Watch*> watches_;
  os::Poller::Key last_key_ = 0;

  // The thread's own: the contexts with new events.
  std::array<Context*, 128> reported_{};
  std::size_t reported_count_ = 0;
};

// Where events are waited for, and where they run.
struct Loop {
  Engine& engine;
  Context& context;
};

// Reports a descriptor once for each `arm`. A report may be spurious. It must go before the
// descriptor is closed.
class Watch : public Event {
 public:
  Watch(Loop loop, os::NativeHandle handle, std::function<void()> handler);
  ~Watch();

  void arm(os::Interest interest = os::Interest::read) noexcept;
  void disarm() noexcept { arm(os::Interest::none); }

 private:
  Engine& engine_;
  os::NativeHandle handle_;
  os::Poller::Key key_ = 0;
};

// Fires once for each `start`, never early. Any thread may start it. After a `start` or `cancel`
// with the context held, an earlier start does not fire.
class Timer : public Event, private TimerHeap::Member {
 public:
  struct Postponement {
    base::Duration delay;
    bool lax;  // It may run some milliseconds late, on an interrupt that was coming anyway.
  };
  // Runs on the engine's thread when the timer is due, without the context and with the engine
  // locked. It lets a timer look at an atomic and go round again, disturbing nobody.
  using Filter = std::function<std::optional<Postponement>()>;

  Timer(Loop loop, std::function<void()> handler, Filter filter = {});
  ~Timer();

  void start(base::Time when) noexcept;
  void start(base::Duration delay) noexcept { start(base::Clock::now() + delay); }
  void start_now() noexcept { start(base::Time{}); }
  void cancel() noexcept { start(base::never); }

 private:
  friend class Engine;

  Engine& engine_;
  Filter filter_;
};

}  // namespace headway::engine
