// Counting operations as they finish.
#include "conformance/fixture.hpp"
#include "conformance/threads.hpp"

namespace headway::test {
namespace {

using Counting = Conformance;
INSTANTIATE_TEST_SUITE_P(, Counting, testing::ValuesIn(routes()),
                         testing::PrintToStringParamName());

TEST_P(Counting, ItCountsWhileTheProgramComputes) {
  pair([](Side& side) {
    const Bytes out = pattern(each_protocol.back(), 1);
    std::vector<Bytes> buffers;
    Counter counter(side.worker);
    for (const std::size_t size : each_protocol) {
      counter.add(side.peer.receive(buffers.emplace_back(size), 1));
    }
    EXPECT_EQ(counter.count(), 0U);
    side.other.meet();
    for (const std::size_t size : each_protocol) counter.add(side.peer.send(out.first(size), 1));
    EXPECT_TRUE(eventually([&] { return counter.count() == 2 * each_protocol.size(); }));
    for (const Bytes& in : buffers) EXPECT_TRUE(holds(in, 1));
    EXPECT_EQ(counter.failures(), 0U);
  });
}

TEST_P(Counting, AThresholdWaitsForManyOperations) {
  const std::size_t count = scaled(5000U, 500'000U);
  pair([&](Side& side) {
    std::vector<std::uint64_t> words(count);
    const std::uint64_t five = 5;
    Counter counter(side.worker);
    const Request reached = counter.reached(2 * count);
    for (std::uint64_t& word : words) counter.add(side.peer.receive(one(word), 1));
    for (std::size_t i = 0; i < count; ++i) counter.add(side.peer.send(one(five), 1));
    EXPECT_EQ(reached.wait().error, success);
    EXPECT_EQ(counter.count(), 2 * count);
    EXPECT_THAT(words, testing::Each(five));
  });
}

TEST_P(Counting, AKilledPeersOperationsCountAsFailures) {
  pair(
      [](Side& side) {
        Counter counter(side.worker);
        counter.add(side.peer.receive({}, 1));
        counter.add(side.peer.send({}, 1, {.synchronous = true}));
        side.other.meet();
        side.other.kill();
        EXPECT_EQ(counter.reached(2).wait().error, Errc::peer_lost);
        EXPECT_EQ(counter.failures(), 2U);
      },
      [](Side& side) { side.other.meet(); });
}

class CountingAlone : public testing::Test {
 protected:
  Settings settings{.interfaces = {"lo"}};
  Worker worker{settings};
  Peer self = worker.connect(worker.address());
  Counter counter{worker};
};

TEST_F(CountingAlone, EachThresholdCompletesWhenItIsReached) {
  EXPECT_TRUE(counter.reached(0).test());
  const std::array requests{counter.reached(5), counter.reached(1), counter.reached(3),
                            counter.reached(3), counter.reached(2), counter.reached(~0ULL)};
  const auto finished = [&] {
    std::string marks;
    for (const Request& request : requests) marks += request.test() ? 'x' : '-';
    return marks;
  };
  requests[4].cancel();
  EXPECT_EQ(finished(), "----x-");
  counter.add(Request());
  EXPECT_EQ(finished(), "-x--x-");
  counter.increment(3);
  EXPECT_EQ(finished(), "-xxxx-");
  counter.increment();
  EXPECT_EQ(finished(), "xxxxx-");
  EXPECT_EQ(wait_all(std::span(requests).first(4)), success);
  EXPECT_EQ(requests[4].wait().error, Errc::cancelled);
  EXPECT_TRUE(counter.reached(5).test());
}

TEST_F(CountingAlone, FailuresCountAndTheFirstIsKeptUntilTaken) {
  EXPECT_EQ(counter.take_failure(), success);
  counter.add(Peer().send({}, 1));
  counter.add(worker.receive({}, 1, {.deadline = 1ms}));
  EXPECT_EQ(counter.reached(2).wait().error, Errc::no_such_peer);
  EXPECT_EQ(counter.reached(1).wait().error, Errc::no_such_peer);
  EXPECT_EQ(counter.take_failure(), Errc::no_such_peer);
  EXPECT_EQ(counter.reached(2).wait().error, success);

  counter.add(worker.receive({}, 1));
  send_word(self, 5, 1);
  EXPECT_EQ(counter.reached(3).wait().error, Errc::truncated);
  EXPECT_EQ(counter.failures(), 3U);
}

TEST_F(CountingAlone, AnotherWorkersRequestIsRefusedUntilItHasFinished) {
  Worker other(settings);
  Request foreign = other.receive({}, 1);
  EXPECT_EQ(error_of([&] { counter.add(std::move(foreign)); }).code(), Errc::bad_argument);
  EXPECT_FALSE(foreign.test());
  foreign.cancel();
  counter.add(std::move(foreign));
  EXPECT_EQ(counter.count(), 1U);
  EXPECT_EQ(counter.take_failure(), Errc::cancelled);
}

TEST_F(CountingAlone, ThreadsAddToItAndWakeThoseThatWait) {
  constexpr std::uint64_t each = 1000;
  const auto waiting = [&] {
    counter.reached(6 * each).get();
    EXPECT_EQ(counter.count(), 6 * each);
  };
  const auto adding = [&] {
    for (std::uint64_t i = 0; i < each; ++i) {
      counter.add(worker.receive({}, 1));
      counter.add(self.send({}, 1));
      counter.increment();
    }
  };
  const std::array threads{blocked_in(waiting), blocked_in(waiting), std::jthread(adding),
                           std::jthread(adding)};
}

TEST_F(CountingAlone, ACallbackMayUseItAndDestroyIt) {
  const Inbox<Completion> ended;
  counter.reached(2).then([&](const Completion&) {
    counter.reached(3).then(ended);
    counter = Counter(worker);
  });
  in_callback(worker, [&] {
    counter.add(self.send({}, 1));
    counter.add(worker.receive({}, 1));
  });
  EXPECT_EQ(ended.take().error, Errc::closed);
  const Hold hold = worker.hold();
  EXPECT_EQ(counter.count(), 0U);
}

TEST_F(CountingAlone, DestroyingItFreesItsBuffersAndEndsItsWaits) {
  const Bytes in(8);
  counter.add(worker.receive(in, 1));
  const Request reached = counter.reached(1);
  {
    const Counter moved(std::move(counter));
    EXPECT_FALSE(reached.test());
  }
  EXPECT_EQ(reached.wait().error, Errc::closed);
  send_word(self, 5, 1);
  EXPECT_EQ(receive_word(worker, 1), 5U);
  EXPECT_TRUE(untouched(in));
}

TEST_F(CountingAlone, ItOutlivesItsWorkerWithItsCount) {
  counter.increment();
  counter.add(worker.receive({}, 1));
  const std::jthread waiter =
      blocked_in([&] { EXPECT_EQ(counter.reached(100).wait().error, Errc::closed); });
  { const Worker doomed(std::move(worker)); }
  EXPECT_EQ(counter.count(), 2U);
  EXPECT_EQ(counter.take_failure(), Errc::closed);
  EXPECT_EQ(counter.reached(3).wait().error, Errc::closed);
  counter.increment();
  EXPECT_EQ(counter.reached(3).wait().error, success);
  EXPECT_THROW(Counter{worker}, Error);  // NOLINT(bugprone-use-after-move)
}

}  // namespace
}  // namespace headway::test
