// Holding a worker's callbacks.
#include "conformance/exchange.hpp"
#include "conformance/fixture.hpp"
#include "conformance/threads.hpp"

#include <optional>

namespace headway::test {
namespace {

using Holding = Conformance;
INSTANTIATE_TEST_SUITE_P(, Holding, testing::ValuesIn(routes()), testing::PrintToStringParamName());

bool another_thread_can_hold(Worker& worker) {
  bool held = false;
  std::jthread([&] { held = static_cast<bool>(worker.try_hold()); }).join();
  return held;
}

TEST_P(Holding, CallbacksRunOnceInOrderAtTheOutermostRelease) {
  pair([](Side& side) {
    for (const Progress policy : {Progress::automatic, Progress::manual, Progress::dedicated}) {
      side.worker.set_progress(policy);
      const Inbox<std::pair<Tag, std::thread::id>> ran;
      const auto record = [ran](const Completion& done) {
        ran({done.tag, std::this_thread::get_id()});
      };
      Hold outer = side.worker.hold();
      Hold inner = side.worker.try_hold();
      ASSERT_TRUE(outer && inner);
      for (Tag tag = 0; tag < 3; ++tag) side.peer.receive({}, tag).then(record);
      for (Tag tag = 0; tag < 3; ++tag) side.peer.send({}, tag).get();
      side.sync();
      inner.release();
      EXPECT_EQ(ran.size(), 0U);

      outer.release();
      ASSERT_EQ(ran.size(), 3U);
      for (Tag tag = 0; tag < 3; ++tag) {
        EXPECT_EQ(ran.take(), std::pair(tag, std::this_thread::get_id()));
      }
      side.sync();
      EXPECT_EQ(ran.size(), 0U);
    }
  });
}

TEST_P(Holding, TransfersGoOnInTheBackgroundAndOnOtherThreads) {
  pair([](Side& side) {
    const Inbox<Completion> ended;
    const Hold hold = side.worker.hold();
    side.peer.receive({}, 1, {.deadline = 0s}).then(ended);
    Exchange exchange(side.peer);
    side.other.meet();
    exchange.send();
    ASSERT_TRUE(exchange.arrives());
    std::jthread([&] {
      exchange.finish();
      side.sync();
    }).join();
    EXPECT_EQ(ended.size(), 0U);
  });
}

TEST_P(Holding, APeersLossEndsItsOperationsButIsAnnouncedOnRelease) {
  pair(
      [](Side& side) {
        const Inbox<Peer> lost;
        side.worker.on_peer_lost([lost](Peer peer, const Error&) { lost(peer); });
        Hold hold = side.worker.hold();
        side.other.kill();
        EXPECT_EQ(side.peer.receive({}, 1).wait().error, Errc::peer_lost);
        EXPECT_EQ(lost.size(), 0U);
        hold.release();
        EXPECT_EQ(lost.take(), side.peer);
      },
      [](Side& side) { side.other.hear(); });
}

TEST_P(Holding, WaitingForTheWorkerToCloseIsAnError) {
  pair(
      [](Side& side) {
        const Inbox<Completion> ended;
        Hold hold = side.worker.hold();
        side.worker.receive({}, 1).then(ended);
        std::array closed{side.worker.close({.deadline = patience})};
        EXPECT_EQ(closed[0].wait().error, Errc::blocked_in_callback);
        EXPECT_EQ(wait_all(closed), Errc::blocked_in_callback);
        EXPECT_EQ(error_of([&] { return wait_any(closed); }).code(), Errc::blocked_in_callback);
        side.other.hear();
        EXPECT_FALSE(closed[0].test());
        hold.release();
        EXPECT_EQ(closed[0].wait().error, success);
        EXPECT_EQ(ended.size(), 1U);
      },
      [](Side& side) {
        EXPECT_EQ(side.peer.receive({}, 1).wait().error, Errc::peer_closed);
        side.other.tell();
      });
}

TEST_P(Holding, DestroyingAHeldWorkerIsLoggedAndStillClosesInOrder) {
  const LogRecord log;
  settings.log_sink = log;
  pair(
      [&](Side& side) {
        const Inbox<Completion> ended;
        Hold hold = side.worker.hold();
        side.worker.receive({}, 1).then(ended);
        { const Worker doomed(std::move(side.worker)); }
        EXPECT_THAT(log.at(LogLevel::warning), testing::HasSubstr("held"));
        hold.release();
        EXPECT_EQ(ended.take().error, Errc::closed);
        side.other.hear();
        EXPECT_EQ(ended.size(), 0U);
      },
      [](Side& side) {
        EXPECT_EQ(side.peer.receive({}, 1).wait().error, Errc::peer_closed);
        side.other.tell();
      });
}

TEST(HoldingAlone, ItWaitsForACallbackOnAnotherThread) {
  Worker worker{Settings{}};
  std::optional<Stall> stall(std::in_place, worker);
  EXPECT_FALSE(worker.try_hold());
  const Inbox<bool> held;
  const std::jthread holder = blocked_in([&] { held(static_cast<bool>(worker.hold())); });
  EXPECT_EQ(held.size(), 0U);
  stall.reset();
  EXPECT_TRUE(held.take());
}

TEST(HoldingAlone, ItExcludesOtherHoldersUntilTheOutermostRelease) {
  Worker worker{Settings{}};
  Hold outer = worker.hold();
  worker.hold().release();
  EXPECT_FALSE(another_thread_can_hold(worker));
  const Inbox<bool> held;
  std::jthread holder = blocked_in([&] { held(static_cast<bool>(worker.hold())); });
  EXPECT_EQ(held.size(), 0U);
  outer.release();
  EXPECT_TRUE(held.take());
  holder.join();
  EXPECT_TRUE(eventually([&] { return another_thread_can_hold(worker); }));
}

TEST(HoldingAlone, ACallbackMayHoldAndItsReleaseRunsNoOther) {
  Worker worker{Settings{}};
  const Inbox<Completion> ended;
  in_callback(worker, [&] {
    {
      const std::array holds{worker.hold(), worker.try_hold()};
      EXPECT_TRUE(holds[0] && holds[1]);
      Request request = worker.receive({}, 1);
      request.cancel();
      request.then(ended);
    }
    EXPECT_EQ(ended.size(), 0U);
  });
  EXPECT_EQ(ended.take().error, Errc::cancelled);
}

TEST(HoldingAlone, ItGuardsWhatCallbacksShareWithOtherThreads) {
  constexpr int rounds = 300;
  Worker worker{Settings{}};
  int count = 0;  // Not atomic, so that ThreadSanitizer checks the ordering too.
  const auto add = [&] {
    const int before = count;
    std::this_thread::yield();
    count = before + 1;
  };
  const auto work = [&] {
    for (int round = 0; round < rounds; ++round) {
      worker.receive({}, 1, {.deadline = round * 1us}).then([&](const Completion&) { add(); });
      const Hold hold = worker.hold();
      add();
    }
  };
  {
    const std::jthread second(work);
    work();
  }
  worker.close().get();
  EXPECT_EQ(count, 4 * rounds);
}

TEST(HoldingAlone, OneThatOutlivesItsWorkerDoesNotTouchTheNext) {
  Hold stale = Worker({.log_level = LogLevel::off}).hold();
  Worker worker{Settings{}};
  EXPECT_TRUE(eventually([&] { return another_thread_can_hold(worker); }));
  const Hold hold = worker.hold();
  stale.release();
  EXPECT_FALSE(another_thread_can_hold(worker));
}

}  // namespace
}  // namespace headway::test
