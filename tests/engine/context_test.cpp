// Holding a context, under each of its locks.
#include "engine/fixture.hpp"

#include <mutex>

namespace headway::test {
namespace {

// Enough holds in a row that a biased lock favours this thread.
void win_favour(Context& context) {
  for (int hold = 0; hold < 2000; ++hold) context.hold().release();
}

struct Locking {
  const char* name;
  Lock lock;
  bool favoured = false;
};
void PrintTo(const Locking& locking, std::ostream* out) { *out << locking.name; }

class Contexts : public testing::WithParamInterface<Locking>, public EngineTest {
 protected:
  Contexts() : EngineTest(GetParam().lock) {}

  Hold hold() {
    if (GetParam().favoured) win_favour(context);
    return context.hold();
  }
};
INSTANTIATE_TEST_SUITE_P(, Contexts,
                         testing::Values(Locking{"Biased", Lock::biased},
                                         Locking{"Favoured", Lock::biased, true},
                                         Locking{"Spin", Lock::spin},
                                         Locking{"Mutex", Lock::mutex}),
                         testing::PrintToStringParamName());

TEST_P(Contexts, OnlyTheOutermostReleaseLetsOthersIn) {
  EXPECT_FALSE(context.held_by_this_thread());
  Hold first = hold();
  {
    const std::scoped_lock second(context);
    Hold third = context.try_hold();
    EXPECT_TRUE(third);
    ASSERT_TRUE(context.try_lock());
    context.unlock();
    first.release();
    third.release();
    EXPECT_FALSE(first || third);
    EXPECT_TRUE(context.held_by_this_thread());
    EXPECT_FALSE(free_for_others(context));
    on_threads(1, [&](int) { EXPECT_FALSE(context.held_by_this_thread() || context.try_lock()); });
  }
  EXPECT_FALSE(context.held_by_this_thread());
  EXPECT_TRUE(free_for_others(context));
}

TEST_P(Contexts, AnotherThreadWaitsButTryingAndReleasingDoNot) {
  Hold held = hold();
  const auto queue_up = [&] {
    const Hold next = context.hold();
    gate();
  };
  EXPECT_TRUE(waits_until(queue_up, [&] {
    EXPECT_FALSE(free_for_others(context));
    context.post(calls);
    catch_up(engine);
    held.release();
    gate.await();
    EXPECT_FALSE(context.try_hold());
    gate.open();
  }));
  EXPECT_TRUE(calls.reaches(1));
}

TEST_P(Contexts, AHandlerHoldsItAndMayHoldItAgain) {
  hold().release();
  context.post([&] {
    EXPECT_TRUE(context.held_by_this_thread());
    EXPECT_TRUE(context.hold());
    gate();
  });
  gate.await();
  EXPECT_FALSE(context.try_hold());
  EXPECT_TRUE(waits_until([&] { context.hold().release(); }, [&] { gate.open(); }));
}

TEST_P(Contexts, WhatWasMissedRunsOnceOnTheThreadThatReleases) {
  const auto record = [&, releaser = std::this_thread::get_id()] {
    EXPECT_EQ(std::this_thread::get_id(), releaser);
    EXPECT_TRUE(context.held_by_this_thread());
    calls();
  };
  const Watch watch(context, sockets.near, [&] {
    sockets.take();
    record();
  });
  Timer timer(context, record);
  for (int round = 0; round < 3; ++round) {
    Hold outer = hold();
    Hold inner = context.hold();
    sockets.put();
    timer.fire_now();
    context.post(record);
    catch_up(engine);
    inner.release();
    EXPECT_EQ(calls.value(), 3 * round);
    outer.release();
    EXPECT_EQ(calls.value(), 3 * round + 3);
    catch_up(engine);
    EXPECT_EQ(calls.value(), 3 * round + 3);
  }
}

TEST_P(Contexts, TheEngineSleepsWhileItIsHeld) {
  const Watch watch(context, sockets.near, [&] {
    if (sockets.take()) calls();
  });
  const Count ticks;
  Timer timer(context, ticks);
  Hold held = hold();
  sockets.put();
  timer.start_periodic(100us);
  context.post(calls);
  catch_up(engine);
  EXPECT_TRUE(falls_asleep(engine));
  EXPECT_EQ(calls.value() + ticks.value(), 0);
  held.release();
  sockets.put();
  EXPECT_TRUE(calls.reaches(3));
  EXPECT_TRUE(ticks.reaches(3));
}

TEST_P(Contexts, WhatFallsDueWhileMissedHandlersRunIsNotLost) {
  Timer second(context, calls);
  Hold held = hold();
  context.post([&] {
    second.fire_now();
    catch_up(engine);
    EXPECT_EQ(calls.value(), 0);
  });
  catch_up(engine);
  held.release();
  EXPECT_TRUE(calls.reaches(1));
}

TEST_P(Contexts, AnExceptionFromAMissedHandlerDoesNotReachTheReleaser) {
  Hold held = hold();
  context.post([] { throw std::runtime_error("boiled dry"); });
  catch_up(engine);
  held.release();
  EXPECT_THAT(log.at(LogLevel::error), HasSubstr("boiled dry"));
  EXPECT_TRUE(free_for_others(context));
}

TEST_P(Contexts, ThreadsAndHandlersExcludeEachOther) {
  const int each = scaled(10'000, 1'000'000);
  int total = 0;
  const auto add = [&](bool slowly) {
    const int seen = total;
    if (slowly) std::this_thread::yield();  // Invites the others in mid-update.
    total = seen + 1;
  };
  const auto handler = [&] {
    add(false);
    calls();
  };
  Timer timer(context, handler);
  timer.start_periodic(50us);
  hold().release();
  on_threads(3, [&](int index) {
    for (int done = 0; done < each; ++done) {
      Hold held = index == 0 ? context.try_hold() : Hold();
      if (!held) held = context.hold();
      add(done % 1000 == 0);
      if (done % 500 == 0) context.post(handler);
    }
  });
  timer.remove();
  const Count drained;
  context.post(drained);
  ASSERT_TRUE(drained.reaches(1));
  EXPECT_EQ(total, 3 * each + calls.value());
}

TEST_P(Contexts, NoEventIsLostToAThreadThatKeepsHoldingIt) {
  for (int round = 1; round <= scaled(100, 10'000); ++round) {
    Hold held = hold();
    context.post(calls);
    for (int again = 0; again < round % 100 * 10; ++again) {
      held.release();
      held = context.hold();
    }
    held.release();
    ASSERT_TRUE(calls.reaches(round));
  }
}

TEST_P(Contexts, CallsToAWorkerDoNotReleaseIt) {
  Worker worker(engine);
  for (int poll = 0; poll < 2000; ++poll) worker.progress();
  Hold held = hold();
  context.post(calls);
  for (int poll = 0; poll < 2000; ++poll) worker.progress();
  EXPECT_EQ(worker.receive({}, 1, {.deadline = 1ms}).wait().error, Errc::timed_out);
  catch_up(engine);
  EXPECT_FALSE(free_for_others(context));
  EXPECT_EQ(calls.value(), 0);
  held.release();
  EXPECT_EQ(calls.value(), 1);
}

TEST_P(Contexts, UnlockingWithoutALockIsLoggedAndHarmless) {
  const Hold held = hold();
  on_threads(1, [&](int) { context.unlock(); });
  EXPECT_THAT(log.at(LogLevel::error), HasSubstr("kitchen"));
  EXPECT_FALSE(free_for_others(context));
}

TEST_P(Contexts, DestroyingAHeldOneIsLoggedAndItsGuardStaysGood) {
  Timer timer(context, calls);
  Hold held = hold();
  timer.fire_now();
  catch_up(engine);
  context = Context(engine);
  EXPECT_THAT(log.at(LogLevel::warning), AllOf(HasSubstr("kitchen"), HasSubstr("held")));
  EXPECT_EQ(calls.value(), 0);
  held.release();
  EXPECT_EQ(calls.value(), 1);
}

TEST_P(Contexts, AGuardThatOutlivesEverythingHoldsNoNewContext) {
  Hold stale = hold();
  context = Context(engine);
  Context fresh(engine, {.lock = GetParam().lock});
  EXPECT_TRUE(free_for_others(fresh));
  const Hold held = fresh.hold();
  stale.release();
  EXPECT_FALSE(free_for_others(fresh));
}

using BiasedContexts = EngineTest;

TEST_F(BiasedContexts, OneThreadMayHoldManyAndReleaseThemInAnyOrder) {
  constexpr std::size_t count = 40;
  std::vector<Context> contexts;
  std::vector<Hold> holds;
  holds.reserve(count);
  for (std::size_t index = 0; index < count; ++index) win_favour(contexts.emplace_back(engine));
  for (Context& each : contexts) holds.push_back(each.hold());
  for (Context& each : contexts) each.post(calls);
  catch_up(engine);
  for (std::size_t done = 0; done < count; ++done) {
    const std::size_t index = done * 7 % count;
    EXPECT_FALSE(free_for_others(contexts[index]));
    EXPECT_EQ(calls.value(), done);
    holds[index].release();
    EXPECT_EQ(calls.value(), done + 1);
    EXPECT_TRUE(free_for_others(contexts[index]));
  }
}

TEST_F(BiasedContexts, HoldingOneDoesNotHoldAnotherThatFavoursTheSameThread) {
  Context other(engine);
  win_favour(other);
  win_favour(context);
  const Hold held = context.hold();
  other.post(calls);
  EXPECT_TRUE(calls.reaches(1));
  win_favour(other);
  EXPECT_FALSE(other.held_by_this_thread());
  EXPECT_TRUE(eventually([&] { return free_for_others(other); }));
}

TEST_F(BiasedContexts, TheFavouredThreadMayEnd) {
  for (int round = 1; round <= 10; ++round) {
    on_threads(1, [&](int) { win_favour(context); });
    // This thread may inherit what the last one left, but not its favour.
    Context other(engine);
    const HeldElsewhere held(other);
    context.post(calls);
    ASSERT_TRUE(calls.reaches(round));
  }
}

}  // namespace
}  // namespace headway::test
