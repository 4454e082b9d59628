// What holds for a handler of any kind: removal, held contexts, exceptions and a stopped engine.
#include "engine/fixture.hpp"

namespace headway::test {
namespace {

class Registrations : public EngineTest, public testing::WithParamInterface<std::string> {
 protected:
  // Registers `handler`, which then runs once for each `make_due`.
  void add(Function<void()> handler) {
    handler = [this, inner = std::move(handler)]() mutable {
      if (GetParam() == "Subscription" || sockets.take()) inner();
    };
    if (GetParam() == "Watch") {
      watch_ = Watch(context, sockets.near, std::move(handler), "kettle");
    } else if (GetParam() == "Timer") {
      timer_ = Timer(context, std::move(handler), "kettle");
    } else if (GetParam() == "GroupTimer") {
      member_ = TimerGroup(context, 1ms, 1).add(std::move(handler), "kettle");
    } else {
      EventSource<char> source = bytes_of(sockets);
      source.name = "kettle";
      subscription_ =
          EventChannel(context, source).subscribe([inner = std::move(handler)](char) mutable {
            inner();
          });
    }
  }

  void make_due() {
    sockets.put();
    if (GetParam() == "Timer") timer_.fire_now();
  }

  void remove() {
    each([](auto& handle) { handle.remove(); });
  }

  void remove_without_waiting() {
    each([](auto& handle) { handle.remove_without_waiting(); });
  }

  [[nodiscard]] bool registered() const { return watch_ || timer_ || member_ || subscription_; }

  [[nodiscard]] bool missed() const {
    return eventually([&] { return statistics_of(engine, "kettle").misses > 0; });
  }

  Count destroyed;

 private:
  void each(auto action) {
    action(watch_);
    action(timer_);
    action(member_);
    action(subscription_);
  }

  Watch watch_;
  Timer timer_;
  GroupTimer member_;
  Subscription subscription_;
};
INSTANTIATE_TEST_SUITE_P(, Registrations,
                         testing::Values("Watch", "Timer", "GroupTimer", "Subscription"),
                         [](const auto& kind) { return kind.param; });

TEST_P(Registrations, RunWithTheContextHeldUntilRemoved) {
  add([this, own = witness(destroyed)] {
    EXPECT_TRUE(context.held_by_this_thread());
    calls();
  });
  EXPECT_TRUE(registered());
  make_due();
  ASSERT_TRUE(calls.reaches(1));
  {
    const Stall stall(engine);
    make_due();
    remove();
    EXPECT_FALSE(registered());
    EXPECT_EQ(destroyed.value(), 1);
  }
  catch_up(engine);
  EXPECT_EQ(calls.value(), 1);
}

TEST_P(Registrations, RemovalWaitsForARun) {
  add([this, own = witness(destroyed)] {
    gate();
    EXPECT_TRUE(registered());
    calls();
  });
  make_due();
  gate.await();
  const auto removal = [&] {
    remove();
    EXPECT_EQ(calls.value(), 1);
    EXPECT_EQ(destroyed.value(), 1);
  };
  EXPECT_TRUE(waits_until(removal, [&] { gate.open(); }));
}

TEST_P(Registrations, RemovalWaitsForARunOnAThreadThatReleasedTheContext) {
  add(gate);
  const std::jthread releaser([&] {
    const Hold hold = context.hold();
    make_due();
    EXPECT_TRUE(missed());
  });
  gate.await();
  EXPECT_TRUE(waits_until([&] { remove(); }, [&] { gate.open(); }));
}

TEST_P(Registrations, RemovalNeedNotWait) {
  add([this, own = witness(destroyed)] {
    gate();
    calls();
  });
  make_due();
  gate.await();
  make_due();
  remove_without_waiting();
  EXPECT_FALSE(registered());
  EXPECT_EQ(destroyed.value(), 0);
  gate.open();
  EXPECT_TRUE(destroyed.reaches(1));
  catch_up(engine);
  EXPECT_EQ(calls.value(), 1);
}

TEST_P(Registrations, RemovalDoesNotWaitForTheContextAndDropsWhatWasMissed) {
  add(calls);
  {
    const HeldElsewhere held(context);
    make_due();
    ASSERT_TRUE(missed());
    remove();
  }
  catch_up(engine);
  EXPECT_EQ(calls.value(), 0);
}

TEST_P(Registrations, OneThatRemovesItselfIsDestroyedWhenItReturns) {
  add([this, own = witness(destroyed)] {
    make_due();
    remove();
    EXPECT_EQ(destroyed.value(), 0);
    calls();
  });
  {
    const Hold hold = context.hold();
    make_due();
  }
  EXPECT_TRUE(destroyed.reaches(1));
  catch_up(engine);
  EXPECT_EQ(calls.value(), 1);
}

TEST_P(Registrations, WhatAHandlerOwnsMayUseTheEngineAsItIsDestroyed) {
  add([own = witness([this] { context.post(calls); }), timer = Timer(context, [] {})] {});
  remove();
  EXPECT_TRUE(calls.reaches(1));
}

TEST_P(Registrations, AnExceptionIsLoggedAndTheHandlerGoesOn) {
  add([this] {
    calls();
    if (calls.value() == 1) throw std::runtime_error("boiled dry");
    if (calls.value() == 2) throw 42;
  });
  for (int call = 1; call <= 3; ++call) {
    make_due();
    ASSERT_TRUE(calls.reaches(call));
  }
  catch_up(engine);
  EXPECT_THAT(log.at(LogLevel::error), AllOf(HasSubstr("boiled dry"), HasSubstr("kettle")));
  const char* name = GetParam() == "Subscription" ? "kettle subscriber" : "kettle";
  EXPECT_EQ(statistics_of(engine, name).exceptions, 2U);
}

TEST_P(Registrations, AStoppedEngineRefusesNewOnesAndLetsOldOnesGo) {
  add([own = witness(destroyed)] {});
  engine.stop();
  remove();
  EXPECT_EQ(destroyed.value(), 1);
  EXPECT_TRUE(refused([&] { add(calls); }, Errc::engine_stopped));
}

TEST_P(Registrations, KeepTheSharedEngineRunningAndOutliveTheirContext) {
  context = Context();
  add(calls);
  context = Context();
  EXPECT_TRUE(Engine::shared().running());
  make_due();
  EXPECT_TRUE(calls.reaches(1));
  remove();
  EXPECT_TRUE(eventually([] { return !Engine::shared().running(); }));
}

using Handles = EngineTest;

TEST_F(Handles, MovingKeepsTheHandlerAndAssigningRemovesTheOldOne) {
  const Count destroyed;
  Timer first(context, calls);
  Timer second(context, [own = witness(destroyed)] {});
  first.start(far_off);
  second = Timer(std::move(first));
  EXPECT_FALSE(first);  // NOLINT(bugprone-use-after-move)
  EXPECT_EQ(destroyed.value(), 1);
  EXPECT_TRUE(second.pending());
  second.fire_now();
  EXPECT_TRUE(calls.reaches(1));
}

TEST_F(Handles, AnEmptyHandlerIsRefused) {
  const EventChannel channel(context, bytes_of(sockets));
  TimerOwner owner(context);
  const std::vector<Action> attempts{
      [&] { engine.post({}); },
      [&] { context.post(Action()); },
      [&] { std::ignore = Watch(context, sockets.near, Io::read, {}); },
      [&] { std::ignore = Watch(context, sockets.near, Function<void()>()); },
      [&] { std::ignore = Timer(context, static_cast<void (*)()>(nullptr)); },
      [&] { std::ignore = TimerGroup(context, 1s).add({}); },
      [&] { owner.after(1s, {}); },
      [&] { std::ignore = channel.subscribe({}); }};
  for (const Action& attempt : attempts) {
    EXPECT_TRUE(refused(attempt, Errc::bad_argument)) << "attempt " << &attempt - attempts.data();
  }
}

}  // namespace
}  // namespace headway::test
