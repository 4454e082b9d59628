// The timers of one object.
#include "engine/fixture.hpp"

namespace headway::test {
namespace {

class TimerOwners : public EngineTest {
 protected:
  // An object that its own timers use.
  struct Object {
    Object(Context& context, Action on_destruction)
        : alive(std::move(on_destruction)), timers(context) {}

    Witness alive;
    TimerOwner timers;
  };

  std::unique_ptr<Object> make_object() {
    return std::make_unique<Object>(context, [this] { on_engine(engine.is_this_thread()); });
  }

  Count destroyed;
  Inbox<bool> on_engine;
  TimerOwner owner{context, "kettle"};
};

TEST_F(TimerOwners, ASingleTimerIsDestroyedOnceItHasRun) {
  const Clock::time_point start = Clock::now();
  owner.after(2ms, [&, own = witness(destroyed)] {
    EXPECT_GE(Clock::now(), start + 2ms);
    EXPECT_TRUE(context.held_by_this_thread());
    calls();
  });
  EXPECT_TRUE(destroyed.reaches(1));
  EXPECT_EQ(calls.value(), 1);
}

TEST_F(TimerOwners, DroppingRemovesOnlyTheirOwnAndLeavesThemUsable) {
  TimerOwner other(context);
  const Count others;
  other.every(1ms, others);
  owner.after(far_off, [own = witness(destroyed)] {});
  owner.every(100us, [this, own = witness(destroyed)] { calls(); });
  ASSERT_TRUE(calls.reaches(3));
  owner.drop_all();
  EXPECT_EQ(destroyed.value(), 2);
  const int before = calls.value();
  EXPECT_TRUE(others.reaches(others.value() + 3));
  EXPECT_EQ(calls.value(), before);
  owner.after(0s, calls);
  EXPECT_TRUE(calls.reaches(before + 1));
}

TEST_F(TimerOwners, DestructionWaitsForARunAndDropsWhatItAdds) {
  std::unique_ptr<Object> object = make_object();
  object->timers.after(0s, [this, &timers = object->timers] {
    gate();
    timers.after(far_off, [own = witness(destroyed)] {});
  });
  gate.await();
  EXPECT_TRUE(waits_until([&] { object.reset(); }, [&] { gate.open(); }));
  EXPECT_EQ(destroyed.value(), 1);
}

TEST_F(TimerOwners, DestructionWaitsForARunThatHasDroppedItsOwnTimer) {
  std::unique_ptr<Object> object = make_object();
  object->timers.every(1ms, [this, &timers = object->timers] {
    timers.drop_all();
    gate();
  });
  gate.await();
  EXPECT_TRUE(waits_until([&] { object.reset(); }, [&] { gate.open(); }));
}

TEST_F(TimerOwners, AHandlerMayDestroyItsOwner) {
  std::unique_ptr<Object> object = make_object();
  {
    const Stall stall(engine);
    for (int timer = 0; timer < 3; ++timer) {
      object->timers.every(1us, [&, own = witness(destroyed)] {
        object.reset();
        calls();
      });
    }
  }
  EXPECT_TRUE(destroyed.reaches(3));
  EXPECT_EQ(calls.value(), 1);
}

TEST_F(TimerOwners, ARetiredObjectGoesOnTheEngineOnceNoTimerRuns) {
  std::unique_ptr<Object> object = make_object();
  TimerOwner& timers = object->timers;
  // The run is on another thread, so the engine is free to destroy the object too soon.
  const std::jthread releaser([&] {
    const Hold hold = context.hold();
    timers.after(0s, [&] {
      gate();
      timers.after(0s, calls);
    });
    catch_up(engine);
  });
  gate.await();
  timers.after(0s, calls);
  timers.retire(std::move(object));
  catch_up(engine);
  EXPECT_EQ(on_engine.size(), 0U);
  gate.open();
  EXPECT_TRUE(on_engine.take());
  catch_up(engine);
  EXPECT_EQ(calls.value(), 0);
}

TEST_F(TimerOwners, AHandlerMayRetireItsObject) {
  std::unique_ptr<Object> object = make_object();
  TimerOwner& timers = object->timers;
  {
    const Stall stall(engine);
    timers.every(1us, [&] {
      timers.retire(std::move(object));
      EXPECT_EQ(on_engine.size(), 0U);
      calls();
    });
  }
  EXPECT_TRUE(on_engine.take());
  EXPECT_EQ(calls.value(), 1);
}

TEST_F(TimerOwners, RetiringStartsTheSharedEngineIfNeedBe) {
  Context shared;
  TimerOwner(shared).retire(witness([this] { on_engine(Engine::shared().is_this_thread()); }));
  EXPECT_TRUE(on_engine.take());
  EXPECT_TRUE(eventually([] { return !Engine::shared().running(); }));
}

TEST_F(TimerOwners, OnAStoppedEngineRetiringDestroysAtOnce) {
  std::unique_ptr<Object> object = make_object();
  TimerOwner& timers = object->timers;
  timers.after(far_off, calls);
  engine.stop();
  EXPECT_TRUE(refused([&] { timers.after(0s, calls); }, Errc::engine_stopped));
  timers.retire(std::move(object));
  ASSERT_EQ(on_engine.size(), 1U);
  EXPECT_FALSE(on_engine.take());
}

TEST_F(TimerOwners, BadTimesAreRefused) {
  EXPECT_TRUE(refused([&] { owner.after(-1ns, calls); }, Errc::bad_argument, "delay"));
  EXPECT_TRUE(refused([&] { owner.every(0s, calls); }, Errc::bad_argument, "period"));
  EXPECT_EQ(statistics_of(engine, "kettle").handlers, 0U);
}

}  // namespace
}  // namespace headway::test
