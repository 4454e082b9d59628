// Commands, posted to an engine or to a context.
#include "engine/fixture.hpp"

namespace headway::test {
namespace {

class Commands : public EngineTest, public testing::WithParamInterface<std::string> {
 protected:
  void post(Function<void()> command) {
    if (GetParam() == "Engine") {
      engine.post(std::move(command));
    } else {
      context.post(std::move(command));
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Commands, testing::Values("Engine", "Context"),
                         [](const auto& target) { return target.param; });

TEST_P(Commands, EachThreadsRunOnceAndInOrder) {
  constexpr int threads = 4;
  const int each = scaled(5000, 500'000);
  std::array<int, threads> next{};
  on_threads(threads, [&](int index) {
    int& expected = next.at(static_cast<std::size_t>(index));
    for (int number = 0; number < each; ++number) {
      post([&expected, number] { ASSERT_EQ(expected++, number); });
    }
  });
  post(calls);
  ASSERT_TRUE(calls.reaches(1));
  for (const int count : next) EXPECT_EQ(count, each);
}

TEST_P(Commands, NoWakeUpIsLostOnTheWayToSleep) {
  const Inbox<int> replies;
  for (int round = 0; round < scaled(500, 100'000); ++round) {
    post([replies, round] { replies(round); });
    ASSERT_EQ(replies.take(), round);
  }
}

TEST_P(Commands, ABacklogCostsFewWakeUps) {
  constexpr int backlog = 10'000;
  std::uint64_t before = 0;
  {
    const Stall stall(engine);
    before = engine.statistics().wake_ups;
    for (int number = 0; number < backlog; ++number) post(calls);
    EXPECT_EQ(calls.value(), 0);
  }
  ASSERT_TRUE(calls.reaches(backlog));
  EXPECT_LT(engine.statistics().wake_ups - before, 100U);
}

TEST_P(Commands, OneThatCanOnlyBeMovedIsDestroyedAfterItRuns) {
  const Inbox<int> calls_before_destruction;
  post([this, own = witness([=, calls = calls] { calls_before_destruction(calls.value()); })] {
    calls();
  });
  EXPECT_EQ(calls_before_destruction.take(), 1);
}

TEST_P(Commands, OnePostedByAnotherComesAfterThoseWaiting) {
  std::string order;
  {
    const Stall stall(engine);
    post([&] {
      post([&] {
        order += 'c';
        calls();
      });
      order += 'a';
    });
    post([&] { order += 'b'; });
  }
  ASSERT_TRUE(calls.reaches(1));
  EXPECT_EQ(order, "abc");
}

TEST_P(Commands, AnEndlessChainStarvesNothing) {
  std::atomic<bool> done = false;
  const Action again = [&] {
    if (done) {
      calls();
    } else {
      post(again);
    }
  };
  post(again);
  EXPECT_NO_THROW(catch_up(engine));
  done = true;
  EXPECT_TRUE(calls.reaches(1));
  engine.stop();
}

TEST_P(Commands, AnExceptionIsLoggedAndTheRestOfTheBatchRuns) {
  {
    const Stall stall(engine);
    post([] { throw std::runtime_error("boiled dry"); });
    post([] { throw 42; });
    post(calls);
  }
  EXPECT_TRUE(calls.reaches(1));
  EXPECT_THAT(log.at(LogLevel::error), HasSubstr("boiled dry"));
}

TEST_P(Commands, AStoppedEngineRefusesThemForGood) {
  post(calls);
  ASSERT_TRUE(calls.reaches(1));
  engine.stop();
  EXPECT_TRUE(refused([&] { post(calls); }, Errc::engine_stopped));
  engine.start();
  catch_up(engine);
  EXPECT_EQ(calls.value(), 1);
}

TEST_P(Commands, WaitingForARequestInOneIsAnError) {
  Worker worker(engine);
  const Request request = worker.receive({}, 1);
  const Inbox<std::error_code> outcome;
  post([&] { outcome(request.wait().error); });
  EXPECT_EQ(outcome.take(), Errc::blocked_in_callback);
}

using ContextCommands = EngineTest;

TEST_F(ContextCommands, OutliveTheirContext) {
  {
    const Stall stall(engine);
    Context(engine).post(calls);
  }
  EXPECT_TRUE(calls.reaches(1));
}

TEST_F(ContextCommands, OneMayDestroyItsContext) {
  auto doomed = std::make_unique<Context>(engine);
  {
    const Stall stall(engine);
    doomed->post([&] { doomed.reset(); });
    doomed->post(calls);
  }
  EXPECT_TRUE(calls.reaches(1));
  EXPECT_EQ(log.all(), "");
}

}  // namespace
}  // namespace headway::test
