// What an engine says it has done.
#include "engine/fixture.hpp"

namespace headway::test {
namespace {

using Statistics = EngineTest;

TEST_F(Statistics, HandlersOfOneContextAndNameShareAnEntryWhileAnyExists) {
  Context other(engine, {.name = "cellar"});
  Timer first(context, calls, std::string("kettle"));
  Timer second(context, calls, "kettle");
  const Timer renamed(context, calls, "oven");
  first.fire_now();
  second.fire_now();
  catch_up(engine);
  EXPECT_EQ(statistics_of(engine, "kettle").handlers, 2U);
  EXPECT_EQ(statistics_of(engine, "oven").calls, 0U);
  first.remove();
  const HandlerStatistics kettle = statistics_of(engine, "kettle");
  EXPECT_EQ(kettle.context, "kitchen");
  EXPECT_EQ(kettle.handlers, 1U);
  EXPECT_EQ(kettle.calls, 2U);
  EXPECT_EQ(kettle.misses + kettle.exceptions, 0U);
  const Timer elsewhere(other, calls, "kettle");
  second.remove();
  EXPECT_EQ(statistics_of(engine, "kettle").context, "cellar");
  EXPECT_EQ(statistics_of(engine, "kettle").calls, 0U);
}

TEST_F(Statistics, AMissCountsOnceHoweverLongItLasts) {
  const Watch watch(
      context, sockets.near, [&] { sockets.take(); }, "kettle");
  for (std::uint64_t round = 1; round <= 2; ++round) {
    const Hold hold = context.hold();
    sockets.put();
    catch_up(engine);
    catch_up(engine);
    EXPECT_EQ(statistics_of(engine, "kettle").misses, round);
    EXPECT_EQ(statistics_of(engine, "kettle").calls, round - 1);
  }
}

TEST_F(Statistics, TheLongestRunIsKept) {
  const Clock::time_point start = Clock::now();
  Timer timer(
      context, [pause = 5ms]() mutable { std::this_thread::sleep_for(std::exchange(pause, 0ms)); },
      "kettle");
  for (int run = 0; run < 2; ++run) {
    timer.fire_now();
    catch_up(engine);
  }
  const Clock::duration longest = statistics_of(engine, "kettle").longest_run;
  EXPECT_GE(longest, 5ms);
  EXPECT_LE(longest, Clock::now() - start);
}

TEST_F(Statistics, LatenessIncludesTheWaitForTheContextAndOutlivesItsTimer) {
  const Clock::time_point start = Clock::now();
  Timer timer(context, calls, "kettle");
  for (const Clock::duration wait : {6ms, 2ms}) {
    const Hold hold = context.hold();
    timer.start(0s);
    catch_up(engine);
    std::this_thread::sleep_for(wait);
  }
  const Lateness late = statistics_of(engine, "kettle").lateness;
  EXPECT_EQ(late.count, 2U);
  EXPECT_GE(late.longest, 6ms);
  EXPECT_GE(late.total, late.longest + 2ms);
  EXPECT_LE(late.total, Clock::now() - start);
  timer.remove();
  const Lateness all = engine.statistics().lateness;
  EXPECT_GE(all.count, late.count);
  EXPECT_GE(all.longest, late.longest);
  EXPECT_GE(all.total, late.total);
}

TEST_F(Statistics, CountWakeUpsAndSayWhetherTheThreadRuns) {
  ASSERT_TRUE(falls_asleep(engine));
  const EngineStatistics before = engine.statistics();
  EXPECT_TRUE(before.running);
  on_thread_of(engine, [&] { EXPECT_EQ(engine.statistics().wake_ups, before.wake_ups + 1); });
  engine.stop();
  EXPECT_FALSE(engine.statistics().running);
}

TEST_F(Statistics, IncludeAWorkersHandlers) {
  const std::size_t before = engine.statistics().handlers.size();
  const Worker worker(engine);
  EXPECT_GT(engine.statistics().handlers.size(), before);
}

TEST_F(Statistics, CanBeReadWhileAHandlerIsStuck) {
  Timer timer(context, gate, "kettle");
  timer.fire_now();
  gate.await();
  EXPECT_THAT(engine.statistics().to_string(), HasSubstr("kettle"));
  gate.open();
}

TEST_F(Statistics, CanBeReadWhileHandlersComeAndGo) {
  Timer steady(context, calls, "kettle");
  steady.start_periodic(50us);
  on_threads(2, [&](int index) {
    std::uint64_t seen = 0;
    for (int round = 0; round < 500; ++round) {
      Context own(engine);
      Timer timer(
          own, [] {}, std::to_string(index));
      timer.fire_now();
      const std::uint64_t now = statistics_of(engine, "kettle").calls;
      ASSERT_GE(now, std::exchange(seen, now));
    }
  });
}

TEST(StatisticsText, HasEveryFigure) {
  const EngineStatistics statistics{
      .running = true,
      .wake_ups = 101,
      .lateness = {.count = 102, .total = 102 * 103ms, .longest = 104ms},
      .handlers = {{.context = "kitchen",
                    .name = "kettle",
                    .handlers = 105,
                    .calls = 106,
                    .misses = 107,
                    .exceptions = 108,
                    .longest_run = 109ms,
                    .lateness = {.count = 1, .total = 110ms, .longest = 110ms}}}};
  const std::string text = statistics.to_string();
  for (const char* word : {"running", "kitchen", "kettle"}) EXPECT_THAT(text, HasSubstr(word));
  for (int figure = 101; figure <= 110; ++figure) {
    EXPECT_THAT(text, HasSubstr(std::to_string(figure)));
  }
  EXPECT_THAT(EngineStatistics().to_string(), testing::Not(HasSubstr("nan")));
}

}  // namespace
}  // namespace headway::test
