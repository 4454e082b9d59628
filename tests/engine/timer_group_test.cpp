// Many periodic handlers on one timer.
#include "engine/fixture.hpp"

namespace headway::test {
namespace {

class TimerGroups : public EngineTest {
 protected:
  // Whether calls come to arrive in `steps` bursts in a row of exactly `each`. A slow machine may
  // blur many periods, and one clear one is enough.
  bool bursts_of(int each, int steps, Clock::duration gap) {
    Clock::time_point last;
    int burst = 0;
    int good = 0;
    return eventually([&] {
      while (runs.size() > 0 && good < steps) {
        const Clock::time_point time = runs.take();
        if (time - std::exchange(last, time) > gap) {
          good = std::exchange(burst, 0) == each ? good + 1 : 0;
        }
        ++burst;
      }
      return good == steps;
    });
  }

  GroupTimer add_to(TimerGroup& group) {
    return group.add([this] { runs(Clock::now()); });
  }

  Inbox<Clock::time_point> runs;
};

TEST_F(TimerGroups, SpreadTheirHandlersEvenly) {
  TimerGroup group(context, 60ms, 4);
  std::vector<GroupTimer> timers(20);
  for (GroupTimer& timer : timers) timer = add_to(group);
  EXPECT_TRUE(bursts_of(5, 4, 5ms));
}

TEST_F(TimerGroups, NewHandlersFillTheStepsThatOthersLeft) {
  TimerGroup group(context, 60ms, 4);
  std::vector<GroupTimer> timers(12);
  {
    const Hold hold = context.hold();
    for (GroupTimer& timer : timers) timer = add_to(group);
    for (std::size_t index = 0; index < timers.size(); index += 4) timers[index].remove();
    for (std::size_t index = 0; index < timers.size(); index += 4) timers[index] = add_to(group);
  }
  EXPECT_TRUE(bursts_of(3, 4, 5ms));
}

TEST_F(TimerGroups, CallEachOncePerPeriodOnFewWakeUps) {
  constexpr Clock::duration period = 20ms;
  constexpr int steps = 4;
  constexpr int count = 500;
  const Clock::time_point start = Clock::now();
  TimerGroup group(context, period, steps);
  std::vector<GroupTimer> timers(count);
  on_thread_of(engine, [&] {
    for (GroupTimer& timer : timers) {
      timer = group.add([&, earlier = 0]() mutable {
        EXPECT_GE(Clock::now(), start + earlier * period);
        if (++earlier == 3) calls();
      });
    }
  });
  ASSERT_TRUE(calls.reaches(count));
  const std::uint64_t wake_ups = engine.statistics().wake_ups;
  EXPECT_LE(wake_ups, ((Clock::now() - start) / period + 2) * steps);
}

TEST_F(TimerGroups, AnEmptyOneLetsTheEngineSleepAndMayBeFilledAgain) {
  TimerGroup group(context, 1ms);
  for (int round = 0; round < 2; ++round) {
    GroupTimer timer = group.add(calls);
    EXPECT_TRUE(calls.reaches(calls.value() + 2));
    timer.remove();
    EXPECT_TRUE(falls_asleep(engine));
  }
}

TEST_F(TimerGroups, AHandlerMayReplaceAllOfItsStep) {
  TimerGroup group(context, 1ms, 1);
  const Count successors;
  std::vector<GroupTimer> timers(10);
  {
    const Hold hold = context.hold();
    for (GroupTimer& timer : timers) {
      timer = group.add([&] {
        calls();
        for (GroupTimer& each : timers) each = group.add(successors);
      });
    }
  }
  EXPECT_TRUE(successors.reaches(30));
  EXPECT_EQ(calls.value(), 1);
}

TEST_F(TimerGroups, BadPeriodsAndStepsAreRefused) {
  const auto refuses = [&](Interval period, std::size_t steps, std::string_view word) {
    return refused([&] { const TimerGroup group(context, period, steps); }, Errc::bad_argument,
                   word);
  };
  EXPECT_TRUE(refuses(0s, 16, "period"));
  EXPECT_TRUE(refuses(-1s, 16, "period"));
  EXPECT_TRUE(refuses(1s, 0, "step"));
  EXPECT_TRUE(refuses(1s, 4097, "step"));
  EXPECT_TRUE(refuses(15ns, 16, "step"));
  EXPECT_NO_THROW(TimerGroup(context, 4096ns, 4096));
}

}  // namespace
}  // namespace headway::test
