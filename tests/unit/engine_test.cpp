#include "engine/engine.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "support/waiting.hpp"

namespace headway::engine {
namespace {

using test::eventually;

TEST(TimerHeap, YieldsWhatIsLeftInOrder) {
  std::mt19937 random(1);
  std::vector<TimerHeap::Member> members(1000);
  TimerHeap heap;
  heap.reserve(members.size());
  for (TimerHeap::Member& member : members) {
    member.due = base::Time(base::Duration(random() % 500));
    heap.insert(member);
  }
  std::vector<base::Time> kept;
  for (TimerHeap::Member& member : members) {
    if (random() % 2 == 0) {
      heap.erase(member);
    } else {
      kept.push_back(member.due);
    }
  }
  std::ranges::sort(kept);
  for (const base::Time due : kept) {
    ASSERT_EQ(heap.earliest(), due);
    heap.erase(heap.front());
  }
  EXPECT_EQ(heap.earliest(), base::never);
}

class Contexts : public testing::Test {
 protected:
  // The engine takes timers in order, so it has dealt with those started earlier once this returns.
  void let_the_engine_catch_up() {
    std::atomic<bool> fired{false};
    std::optional<Timer> timer(std::in_place, Loop{*engine, other}, [&] { fired = true; });
    timer->start(base::Clock::now());
    EXPECT_TRUE(eventually([&] { return fired.load(); }));
    const Hold hold(other);
    timer.reset();
  }

  void win_the_favour() {
    for (int call = 0; call < 100; ++call) const Hold hold(context);
  }

  Context context{Context::Lock::biased};
  Context other{Context::Lock::plain};
  std::shared_ptr<Engine> engine = Engine::start("test");
  Loop loop{*engine, context};
};

TEST_F(Contexts, AMissedEventRunsOnceOnReleaseAndHoldsNoOtherUp) {
  int runs = 0;
  Timer timer(loop, [&] { ++runs; });
  for (const bool favoured : {false, true}) {
    if (favoured) win_the_favour();
    runs = 0;
    {
      const Hold hold(context);
      timer.start_now();
      let_the_engine_catch_up();
      EXPECT_EQ(runs, 0);
    }
    const Hold hold(context);
    EXPECT_EQ(runs, 1);
  }
}

TEST_F(Contexts, AMissedTimerThatIsCancelledNeverRuns) {
  int runs = 0;
  Timer timer(loop, [&] { ++runs; });
  {
    const Hold hold(context);
    timer.start_now();
    let_the_engine_catch_up();
    timer.cancel();
  }
  let_the_engine_catch_up();
  const Hold hold(context);
  EXPECT_EQ(runs, 0);
}

TEST_F(Contexts, CallersAndTheEngineExcludeEachOther) {
  constexpr std::uint64_t calls = 200'000;
  std::uint64_t total = 0;
  std::uint64_t ticks = 0;
  std::optional<Timer> timer;
  timer.emplace(loop, [&] {
    ++total;
    ++ticks;
    timer->start(std::chrono::microseconds(20));
  });
  timer->start_now();
  const auto call = [&] {
    for (std::uint64_t done = 0; done < calls; ++done) {
      const Hold hold(context);
      const std::uint64_t seen = total;
      if (done % 1000 == 0) std::this_thread::yield();  // Invites the others in mid-update.
      total = seen + 1;
    }
  };
  {
    const std::jthread first(call);
    const std::jthread second(call);
  }
  const Hold hold(context);
  timer.reset();
  EXPECT_EQ(total, 2 * calls + ticks);
}

}  // namespace
}  // namespace headway::engine
