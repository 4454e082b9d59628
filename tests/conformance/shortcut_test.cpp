// `try_send`, and the shortcuts that tiny messages take once a worker favours the calling thread.
// Each test is long enough to win that favour, and no other thread is there to contest it.
#include "conformance/two_workers.hpp"

namespace headway::test {
namespace {

template <class Workers>
class Polled : public Workers {
 protected:
  void SetUp() override {
    Workers::SetUp();
    if (this->IsSkipped()) return;
    this->worker.set_progress(Progress::manual);
    this->sender.set_progress(Progress::manual);
    for (int i = 0; i < 32; ++i) poll();
  }

  // A close needs an answer from the other worker.
  void TearDown() override {
    this->worker.set_progress(Progress::automatic);
    this->sender.set_progress(Progress::automatic);
  }

  void poll() {
    this->sender.progress();
    this->worker.progress();
  }

  template <class Condition>
  [[nodiscard]] bool poll_until(Condition condition) {
    return eventually([&] {
      poll();
      return condition();
    });
  }

  [[nodiscard]] bool all_finish() {
    return poll_until([&] { return this->queue.unfinished() == 0; });
  }
};

using Shortcut = Polled<TwoWorkers>;
INSTANTIATE_TEST_SUITE_P(, Shortcut, testing::ValuesIn(routes()),
                         testing::PrintToStringParamName());

using ShortcutOnABudget = Polled<TwoWorkersOnABudget>;
INSTANTIATE_TEST_SUITE_P(, ShortcutOnABudget, testing::ValuesIn(routes()),
                         testing::PrintToStringParamName());

// Each round reuses the operations of the last, and must show nothing that those held.
TEST_P(Shortcut, TinyMessagesArriveWholeWithOrWithoutImmediateData) {
  constexpr std::size_t sizes = 18;  // A slot holds 16 bytes.
  const Bytes out = pattern(sizes, 1);
  const auto place = [&](std::size_t size) { return in.from(size * 32).first(32); };
  const std::size_t before = back.statistics().bytes_received;
  std::size_t sent = 0;
  for (const bool queued : {true, false, true}) {
    for (const SendOptions& options : {SendOptions{.immediate = 1, .route = {.to = 1}},
                                       SendOptions{.immediate = ~0ULL}, SendOptions{}}) {
      wipe(in.first(sizes * 32));
      std::array<Request, sizes> requests;
      for (std::size_t size = 0; size < sizes; ++size) {
        requests.at(size) = back.receive(place(size), size);
        if (queued) queue.add(std::move(requests.at(size)), size, ~size);
        peer.send(out.first(size), size, options).detach();
        sent += size;
      }
      ASSERT_TRUE(poll_until([&] { return queue.unfinished() == 0 && requests.back().test(); }));
      for (std::size_t size = 0; size < sizes; ++size) {
        SCOPED_TRACE(size);
        const Entry entry = queued ? next(queue) : Entry{.completion = requests.at(size).wait()};
        EXPECT_TRUE(!queued || (entry.context == size && entry.label == ~size));
        const Completion& done = entry.completion;
        EXPECT_EQ(std::tie(done.error, done.size, done.tag, done.source),
                  std::tie(success, size, size, back));
        EXPECT_EQ(done.immediate, options.immediate);
        EXPECT_EQ(done.route, options.route);
        EXPECT_TRUE(holds(place(size).first(size), 1));
        EXPECT_TRUE(untouched(place(size).subspan(size)));
      }
    }
  }
  EXPECT_EQ(back.statistics().bytes_received - before, sent);
}

TEST_P(Shortcut, AnUnusualOldestReceiveGetsItsUsualTreatment) {
  const Bytes out = pattern(8, 1);
  for (const SendOptions& options : {SendOptions{.immediate = 9}, SendOptions{}}) {
    const auto deliver = [&](std::size_t entries) {
      peer.send(out, 1, options).detach();
      EXPECT_TRUE(poll_until([&] { return queue.size() == entries; }));
    };
    wipe(in.first(16));
    queue.add(back.receive(in.first(7), 1), 1);
    deliver(1);
    expect_entry(queue, 1, Errc::truncated);
    EXPECT_TRUE(untouched(in.from(7).first(9)));

    queue.add(back.receive_scatter({in.first(3), in.from(3)}, 1), 2);
    deliver(1);
    expect_entry(queue, 2);
    EXPECT_TRUE(holds(in.first(8), 1));

    queue.add(back.probe(1), 3);
    queue.add(back.receive(in, 1), 4);
    deliver(2);
    expect_entry(queue, 3);
    expect_entry(queue, 4);

    for (const auto& [tag, route] :
         {std::pair<Tag, headway::Route>{2, {}}, {1, {.from = 1}}, {1, {.mailbox = 1}}}) {
      queue.add(back.receive(in, tag, {.route = route}), 5);
      queue.add(back.receive(in, 1), 6);
      deliver(1);
      expect_entry(queue, 6);
      EXPECT_EQ(queue.cancel(5), 1U);
      expect_entry(queue, 5, Errc::cancelled);
    }
  }
}

TEST_P(Shortcut, AQueueGrowsForReusedOperationsAndReportsTheirEntries) {
  const std::uint64_t count = trimmed(40U, 1500U);  // More than a ring has slots.
  for (int round = 0; round < 2; ++round) {
    queue = CompletionQueue(worker);
    const Request ready = queue.ready();
    for (std::uint64_t i = 0; i < count; ++i) queue.add(worker.receive({}, 1), i);
    for (std::uint64_t i = 0; i < count; ++i) peer.send({}, 1, {.immediate = i}).detach();
    ASSERT_TRUE(all_finish());
    EXPECT_TRUE(ready.test());
    for (std::uint64_t i = 0; i < count; ++i) {
      const Entry entry = next(queue);
      ASSERT_EQ(entry.context, i);
      ASSERT_EQ(entry.completion.immediate, i);
    }
  }

  // One that has finished by the time that it is added.
  Request early = worker.receive({}, 1);
  peer.send({}, 1).detach();
  ASSERT_TRUE(poll_until([&] { return early.test(); }));
  queue.add(std::move(early), 7);
  EXPECT_EQ(queue.unfinished(), 0U);
  expect_entry(queue, 7);
}

TEST_P(Shortcut, TrySendDeliversWhatItAccepts) {
  for (const std::size_t size : {8U, 9U, 300U}) {
    const Bytes out = pattern(size, size);
    for (const SendOptions& options : {SendOptions{}, SendOptions{.immediate = 9},
                                       SendOptions{.immediate = 9, .route = {1, 2, 3}}}) {
      queue.add(back.receive(in, 1, {.route = options.route}));
      ASSERT_TRUE(poll_until([&] { return peer.try_send(out, 1, options); }));
      ASSERT_TRUE(all_finish());
      const Completion done = next(queue).completion;
      EXPECT_EQ(done.size, size);
      EXPECT_EQ(done.immediate, options.immediate);
      EXPECT_EQ(done.route, options.route);
      EXPECT_TRUE(holds(in.first(size), size));
    }
  }
}

TEST_P(Shortcut, TrySendSendsNothingThatWouldHaveToWait) {
  queue.add(worker.receive(in, 0, {.mask = any_tag}));
  EXPECT_FALSE(peer.try_send(Bytes(eager_limit + 1).first(eager_limit + 1), 1));
  EXPECT_FALSE(peer.try_send({}, 1, {.synchronous = true}));
  EXPECT_FALSE(Peer().try_send({}, 1));
  EXPECT_FALSE(sender.connect(worker.address()).try_send({}, 1)) << "it is not open";
  peer.send({}, 2).detach();
  ASSERT_TRUE(all_finish());
  EXPECT_EQ(next(queue).completion.tag, 2U);

  peer.close().detach();
  EXPECT_FALSE(peer.try_send({}, 1));
  EXPECT_FALSE(peer.try_send({}, 1, {.immediate = 9}));
}

TEST_P(ShortcutOnABudget, TrySendStopsAtTheBudgetAndReceivingRestoresIt) {
  constexpr std::uint64_t most_held = budget / 256;
  for (std::uint64_t total = 0; total < trimmed(most_held / 4, 2 * most_held);) {
    ASSERT_TRUE(poll_until([&] { return peer.try_send({}, 1, {.immediate = total}); }));
    std::uint64_t burst = 1;
    for (; peer.try_send({}, 1, {.immediate = total + burst}); ++burst) ASSERT_LT(burst, most_held);
    for (std::uint64_t i = 0; i < burst; ++i) queue.add(back.receive({}, 1));
    ASSERT_TRUE(all_finish());
    for (; burst > 0; --burst) ASSERT_EQ(next(queue).completion.immediate, total++);
  }
}

TEST_P(ShortcutOnABudget, TrySendNeverPassesAQueuedSend) {
  const Bytes out(budget / 4);  // More than a peer starts with, so it has to ask.
  const Request first = peer.send(out, 1);
  ASSERT_EQ(peer.statistics().queued_sends, 1U);
  EXPECT_FALSE(peer.try_send({}, 1));
  EXPECT_FALSE(peer.try_send({}, 1, {.immediate = 9}));
  EXPECT_FALSE(peer.try_send({}, 1, {.route = {.to = 1}}));
  queue.add(back.receive(in, 1));
  ASSERT_TRUE(all_finish());
  EXPECT_EQ(next(queue).completion.size, out.size());
}

}  // namespace
}  // namespace headway::test
