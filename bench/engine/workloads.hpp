// The event-loop workloads, written once for every library. bench/README.md gives the method.
#pragma once

#include <sys/eventfd.h>
#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <functional>
#include <iostream>
#include <vector>

#include "engine/command.hpp"
#include "support/clock.hpp"
#include "support/process.hpp"
#include "support/statistics.hpp"

namespace bench::engine {

// Indexes for `pin`.
inline constexpr std::size_t producer_cpu = 0;
inline constexpr std::size_t loop_cpu = 1;

// Whether a workload calls `post`. If not, a library may do without its locks.
enum class Posts : bool { no, yes };

using Delay = std::chrono::milliseconds;
using TimerHandler = std::function<void(std::size_t index)>;

// An event loop with a thread of its own, on `loop_cpu`.
template <class Loop>
concept Backend = requires(Loop loop, void (*handler)(), int descriptor, std::size_t index) {
  requires std::constructible_from<Loop, Posts>;
  { Loop::identity() } -> std::same_as<Identity>;

  // For the thread that made it. `start` runs `handler` first, and `join` waits for `stop`.
  loop.watch(descriptor, handler);
  loop.start(handler);
  loop.post(handler);
  loop.join();

  // For handlers. `defer` runs `handler` once the loop has done all that this one left it.
  loop.defer(handler);
  loop.stop();
  loop.make_timers(index, TimerHandler{});
  loop.start_timer(index, Delay{});
  loop.cancel_timer(index);
  { loop.cancel_timer_if_pending(index) } -> std::same_as<bool>;
};

// Ends the program unless `ok`. A handler cannot throw through every library.
inline void check(bool ok, const char* problem) noexcept {
  if (ok) [[likely]] {
    return;
  }
  std::cerr << problem << '\n';
  std::_Exit(EXIT_FAILURE);
}

// The same numbers in every run, for about a nanosecond each.
class Random {
 public:
  // `bound` must fit in 32 bits.
  std::size_t below(std::size_t bound) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<std::size_t>(((state_ >> 32U) * bound) >> 32U);
  }

 private:
  std::uint64_t state_ = 1;
};

// Times numbered stimuli, from just before each to the start of its handler on a sleeping loop.
class alignas(128) Stopwatch {
 public:
  // The handler of stimulus `number` began at `time`.
  void answer(std::uint64_t number, double time) noexcept {
    check(number == answered_.load(std::memory_order_relaxed) + 1, "a handler ran out of turn");
    arrival_ = time;
    answered_.store(number, std::memory_order_release);
  }

  // `prepare(number)` is not timed, and gives the function that is.
  template <class Prepare>
  Figures measure(const Command& command, Prepare prepare) {
    constexpr std::size_t warm_up = 100;
    constexpr std::size_t fewest = 100;
    const double pause = static_cast<double>(command.pause_microseconds) / 1e6;
    std::uint64_t number = 0;
    const auto sample = [&] {
      const auto stimulate = prepare(++number);
      compute_for(pause);
      const double start = now();
      stimulate();
      while (answered_.load(std::memory_order_acquire) != number) {
      }
      return arrival_ - start;
    };

    for (std::size_t done = 0; done < warm_up; ++done) sample();
    std::vector<double> times;
    const double sleeps_before = sleeps();
    for (const double end = now() + command.seconds(); times.size() < fewest || now() < end;) {
      times.push_back(sample());
    }
    const double share = (sleeps() - sleeps_before) / static_cast<double>(times.size());
    check(share > 0.5, "the loop was mostly awake: try a longer --pause-us");
    return {{"median_us", median(times) * 1e6},
            {"p99_us", quantile(times, 0.99) * 1e6},
            {"sleeps_per_sample", share}};
  }

 private:
  std::atomic<std::uint64_t> answered_{0};
  double arrival_ = 0;
};

template <Backend Loop>
Figures post_latency(const Command& command) {
  Stopwatch stopwatch;
  Loop loop(Posts::yes);
  loop.start([] {});
  Figures figures = stopwatch.measure(command, [&](std::uint64_t number) {
    return [&, number] { loop.post([&stopwatch, number] { stopwatch.answer(number, now()); }); };
  });
  loop.post([&loop] { loop.stop(); });
  loop.join();
  return figures;
}

template <Backend Loop>
Figures post_rate(const Command& command) {
  constexpr std::uint64_t burst = 100'000;
  struct {
    alignas(128) std::uint64_t ran = 0;
    alignas(128) std::atomic<std::uint64_t> acknowledged{0};
  } tally;
  Loop loop(Posts::yes);
  loop.start([] {});

  std::uint64_t posted = 0;
  const auto rate_over = [&](double seconds) {
    const std::uint64_t first = posted;
    const double start = now();
    do {
      for (std::uint64_t number = posted; number < posted + burst; ++number) {
        loop.post([&tally, number] { check(tally.ran++ == number, "a command ran out of turn"); });
      }
      posted += burst;
      loop.post([&tally] { tally.acknowledged.store(tally.ran, std::memory_order_release); });
      while (tally.acknowledged.load(std::memory_order_acquire) != posted) {
      }
    } while (now() < start + seconds);
    return static_cast<double>(posted - first) / (now() - start);
  };
  rate_over(command.seconds() / 5);
  const double rate = rate_over(command.seconds());
  loop.post([&loop] { loop.stop(); });
  loop.join();
  return {{"million_per_s", rate / 1e6}};
}

template <Backend Loop>
Figures wake(const Command& command) {
  allow_descriptors(command.descriptors + 64);
  std::deque<Descriptor> bells;
  while (bells.size() < command.descriptors) bells.emplace_back(eventfd(0, EFD_NONBLOCK));
  const auto ring = [](int bell, eventfd_t number) {
    check(eventfd_write(bell, number) == 0, "a descriptor could not be written");
  };

  constexpr eventfd_t farewell = eventfd_t{1} << 62U;
  Stopwatch stopwatch;
  Loop loop(Posts::no);
  const auto hear = [&](int bell) {
    const double time = now();
    eventfd_t number = 0;
    check(eventfd_read(bell, &number) == 0, "a handler ran for a descriptor that was not ready");
    if (number == farewell) return loop.stop();
    stopwatch.answer(number, time);
  };
  for (const Descriptor& bell : bells) loop.watch(*bell, [&hear, bell = *bell] { hear(bell); });
  loop.start([] {});

  Random random;
  Figures figures = stopwatch.measure(command, [&](std::uint64_t number) {
    return [&, number, bell = *bells[random.below(bells.size())]] { ring(bell, number); };
  });
  ring(*bells.front(), farewell);
  loop.join();
  return figures;
}

// The workloads on timers. All of their work is done in handlers, and each object runs one.
template <Backend Loop>
class Timers {
 public:
  explicit Timers(const Command& command)
      : command_(command),
        shortest_(command.limit()),
        hot_(command.hot == 0 ? command.pending : command.hot) {}

  Figures churn() {
    return run([this] {
      populate();
      start_ = now();
      turn();
    });
  }

  Figures bytes() {
    // Huge pages would round the answer up by 2 MiB for each region.
    require_system(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0, "prctl");
    return run([this] {
      static_cast<void>(resident_bytes());  // The first call brings its own code in.
      const double before = resident_bytes();
      populate();
      loop_.defer([this, before] {
        const double each = (resident_bytes() - before) / static_cast<double>(command_.pending);
        figures_ = {{"each_bytes", std::round(each * 10) / 10}};
        verify();
      });
    });
  }

 private:
  static constexpr std::size_t per_turn = 256;
  static constexpr Delay spread = std::chrono::hours(1);

  template <class Begin>
  Figures run(Begin begin) {
    loop_.start([&begin]() noexcept { begin(); });
    loop_.join();
    return figures_;
  }

  // Too long to pass within the run.
  Delay random_delay() { return shortest_ + Delay(random_.below(spread.count())); }

  void populate() {
    loop_.make_timers(command_.pending, [this](std::size_t index) { fired(index); });
    for (std::size_t index = 0; index < command_.pending; ++index) {
      loop_.start_timer(index, random_delay());
    }
  }

  // The clock is read as a turn begins, so what a library puts off until later is counted too.
  void turn() {
    const double time = now();
    if (!warm_ && operations_ > 0 && time > start_ + command_.seconds() / 5) {
      warm_ = true;
      start_ = time;
      operations_ = 0;
    } else if (warm_ && time > start_ + command_.seconds()) {
      figures_ = {{"pair_ns", (time - start_) / static_cast<double>(operations_) * 1e9}};
      return verify();
    }
    for (std::size_t done = 0; done < per_turn; ++done) {
      const std::size_t index = random_.below(hot_);
      loop_.cancel_timer(index);
      loop_.start_timer(index, random_delay());
    }
    operations_ += per_turn;
    loop_.defer([this] { turn(); });
  }

  // Every timer must still be pending. Then a few start again, and those not cancelled must fire.
  void verify() {
    for (std::size_t index = 0; index < command_.pending; ++index) {
      check(loop_.cancel_timer_if_pending(index), "a timer was lost");
    }
    const std::size_t few = std::min<std::size_t>(command_.pending, 9);
    for (std::size_t index = 0; index < few; ++index) {
      loop_.start_timer(index, Delay(1 + index));
      if (index % 2 == 0) {
        awaited_.push_back(index);
      } else {
        loop_.cancel_timer(index);
      }
    }
  }

  void fired(std::size_t index) {
    check(std::erase(awaited_, index) == 1, "a timer fired that should not have");
    if (awaited_.empty()) loop_.stop();
  }

  const Command& command_;
  const Delay shortest_;
  const std::size_t hot_;
  Random random_;
  bool warm_ = false;
  double start_ = 0;
  std::size_t operations_ = 0;
  std::vector<std::size_t> awaited_;
  Figures figures_;
  Loop loop_{Posts::no};
};

}  // namespace bench::engine
