#include "verbs/adaptors/fixture.hpp"

#include <numeric>

namespace headway::test {
namespace {

using Batch = std::span<const ibv_wc>;

class CompletionsAdaptor : public AdaptorTest {
 protected:
  auto record() {
    return [this](Batch batch) {
      for (const ibv_wc& completion : batch) ids(completion.wr_id);
    };
  }

  void expect_ids(std::uint64_t first, std::uint64_t end) const {
    for (std::uint64_t id = first; id < end; ++id) ASSERT_EQ(ids.take(), id);
  }

  Inbox<std::uint64_t> ids;
};

TEST_F(CompletionsAdaptor, DeliversWithNobodyPollingAndSleepsInBetween) {
  Queue queue(*device, 64);
  VerbsCompletions source(*queue.native, [&](Batch batch) {
    EXPECT_TRUE(context.held_by_this_thread());
    EXPECT_THAT(batch.size(), AllOf(testing::Ge(1U), testing::Le(PumpOptions{}.batch)));
    record()(batch);
  });
  const Pump pump(context, source);
  for (const unsigned count : {1U, 40U, 1U}) {
    ASSERT_TRUE(falls_asleep(engine, 5 * moment));
    queue.complete(count);
    expect_ids(queue.posted - count, queue.posted);
  }
  EXPECT_TRUE(falls_asleep(engine, 5 * moment));
  EXPECT_EQ(ids.size(), 0U);
}

TEST_F(CompletionsAdaptor, AQueueWithNoChannelIsPolledOnATimer) {
  Queue queue(*device, 8, false);
  VerbsCompletions source(*queue.native, record());
  EXPECT_EQ(source.descriptor(), no_descriptor);
  const Pump pump(context, source);
  catch_up(engine);
  queue.complete(3);
  expect_ids(0, 3);
}

TEST_F(CompletionsAdaptor, SeveralThreadsPollAndEachCompletionComesOnce) {
  constexpr unsigned count = 300;
  Queue queue(*device, count);
  VerbsCompletions source(*queue.native, record());
  Pump pump(context, source, {.polling = Polling::shared, .batch = 1000});
  pump.stop();
  queue.complete(count);
  std::atomic<std::size_t> polled = 0;
  on_threads(
      3, [&](int) { EXPECT_TRUE(eventually([&] { return (polled += pump.poll()) == count; })); });
  std::vector<std::uint64_t> seen(ids.size());
  std::ranges::generate(seen, [&] { return ids.take(); });
  std::ranges::sort(seen);
  std::vector<std::uint64_t> expected(count);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(seen, expected);
}

TEST_F(CompletionsAdaptor, AHandlerDestroysThePumpTheSourceAndTheQueue) {
  for (const bool by_engine : {true, false}) {
    auto queue = std::make_unique<Queue>(*device, 8);
    std::unique_ptr<VerbsCompletions> source;
    std::unique_ptr<Pump> pump;
    const Count closed;
    source = std::make_unique<VerbsCompletions>(
        *queue->native, [&, text = std::string(40, 'x')](Batch batch) {
          pump.reset();
          source.reset();
          queue.reset();
          EXPECT_EQ(batch.front().status, IBV_WC_WR_FLUSH_ERR);
          EXPECT_EQ(text, std::string(40, 'x'));
          closed();
        });
    {
      const Hold hold = context.hold();
      pump = std::make_unique<Pump>(context, *source, PumpOptions{.batch = 1});
    }
    ASSERT_TRUE(falls_asleep(engine));
    {
      const Hold hold = context.hold();
      queue->complete(4);
      ASSERT_TRUE(comes_readable(source->descriptor()));
      if (!by_engine) {
        EXPECT_EQ(pump->poll(), 1U);
      }
    }
    ASSERT_TRUE(closed.reaches(1));
    EXPECT_TRUE(falls_asleep(engine));
    EXPECT_EQ(closed.value(), 1);
  }
  EXPECT_EQ(log.all(), "");
}

TEST_F(CompletionsAdaptor, AnotherThreadDestroysTheQueueAsCompletionsArrive) {
  for (int round = 0; round < scaled(10, 200); ++round) {
    Queue queue(*device, 64);
    std::atomic<bool> gone = false;
    VerbsCompletions source(*queue.native, [&](Batch) { EXPECT_FALSE(gone); });
    {
      const Pump pump(context, source, {.batch = 1});
      queue.complete(32);
    }
    gone = true;
  }
  EXPECT_TRUE(falls_asleep(engine));
  EXPECT_EQ(log.all(), "");
}

TEST_F(CompletionsAdaptor, AHandlerThatThrowsStopsThePumpAndLeavesTheRest) {
  Queue queue(*device, 8);
  VerbsCompletions source(*queue.native, [&](Batch batch) {
    if (batch.front().wr_id == 0) throw std::runtime_error("burnt");
    record()(batch);
  });
  const Inbox<Error> failures;
  Pump pump(context, source, {.batch = 1, .on_failure = failures});
  ASSERT_TRUE(falls_asleep(engine));
  queue.complete(4);
  EXPECT_STREQ(failures.take().what(), "burnt");
  EXPECT_EQ(ids.size(), 0U);
  pump = Pump(context, source);
  expect_ids(1, 4);
}

TEST_F(CompletionsAdaptor, AChannelThatHangsUpFailsThePumpOnceItIsDrained) {
  Queue queue(*device, 8);
  ASSERT_EQ(ibv_req_notify_cq(queue.native.get(), 0), 0);
  queue.complete(1);
  ASSERT_TRUE(comes_readable(queue.channel->fd));
  hang_up(queue.channel->fd);
  VerbsCompletions source(*queue.native, record());
  const Inbox<Error> failures;
  const Pump pump(context, source, {.on_failure = failures});
  EXPECT_EQ(failures.take().code(), std::errc::broken_pipe);
  expect_ids(0, 1);
  EXPECT_TRUE(falls_asleep(engine));
}

TEST_F(CompletionsAdaptor, RefusesAnEmptyHandlerAndASharedChannel) {
  const Queue queue(*device, 8);
  EXPECT_TRUE(refused([&] { VerbsCompletions(*queue.native, {}); }, Errc::bad_argument, "handler"));
  const auto second = own(ibv_create_cq(device.get(), 8, nullptr, queue.channel.get(), 0));
  EXPECT_TRUE(refused([&] { VerbsCompletions(*second, record()); }, Errc::in_use, "channel"));
}

TEST_F(CompletionsAdaptor, AForkedChildTakesNothingFromItsParent) {
  Queue queue(*device, 8);
  auto source = std::make_unique<VerbsCompletions>(*queue.native, record());
  source->arm();
  queue.complete(1);
  ASSERT_TRUE(comes_readable(source->descriptor()));
  run_forked([&] {
    EXPECT_TRUE(refused([&] { source->poll(1); }, Errc::forked));
    EXPECT_TRUE(refused([&] { source->arm(); }, Errc::forked));
    EXPECT_TRUE(refused([&] { source->acknowledge(); }, Errc::forked));
    source.reset();
  });
  EXPECT_TRUE(comes_readable(source->descriptor()));
  EXPECT_EQ(source->poll(8), 1U);
}

}  // namespace
}  // namespace headway::test
