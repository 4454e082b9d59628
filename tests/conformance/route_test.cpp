// Mailboxes, and the parts that send to them. `test::Route` is another thing: a way to a peer.
#include "conformance/two_workers.hpp"

namespace headway::test {
namespace {

constexpr headway::Route here{.mailbox = 7, .from = 2, .to = 3};
constexpr headway::Route elsewhere{.mailbox = 0xffff, .from = 2, .to = 3};

// So that a wrong match fails soon, and does not hang.
ReceiveOptions on(headway::Route route) { return {.deadline = patience, .route = route}; }

using Routing = TwoWorkers;
INSTANTIATE_TEST_SUITE_P(, Routing, testing::ValuesIn(routes()), testing::PrintToStringParamName());

using RoutingOnOneTransport = TwoWorkers;
INSTANTIATE_TEST_SUITE_P(, RoutingOnOneTransport, testing::Values(routes().front()),
                         testing::PrintToStringParamName());

TEST_P(Routing, EveryProtocolCarriesTheRoute) {
  for (const std::size_t size : {0_KiB, std::size_t{8}, eager_limit, eager_limit + 1}) {
    const Bytes out = pattern(size, size);
    for (const bool posted_first : {false, true}) {
      for (const SendOptions& options :
           {SendOptions{.route = here}, SendOptions{.immediate = 9, .route = {.to = 0xffff}},
            SendOptions{.synchronous = true, .route = elsewhere}}) {
        SCOPED_TRACE(testing::Message() << size << " bytes to " << options.route.mailbox);
        wipe(in.first(size));
        Request received;
        if (posted_first) received = back.receive(in, 1, on(options.route));
        const Request sent = peer.send(out, 1, options);
        if (!posted_first) {
          sync();
          received = back.receive(in, 1, on(options.route));
        }
        const Completion done = received.get();
        EXPECT_EQ(done.route, options.route);
        EXPECT_EQ(done.immediate, options.immediate);
        EXPECT_EQ(done.size, size);
        EXPECT_TRUE(holds(in.first(size), size));
        EXPECT_EQ(sent.get().route, headway::Route{});
      }
    }
  }
}

TEST_P(Routing, PiecesAndSendsBehindTheHandshakeCarryIt) {
  const Bytes out = pattern(100, 1);
  std::vector<SendBuffer> pieces;
  for (std::size_t i = 0; i < out.size(); ++i) pieces.emplace_back(out.from(i).first(1));
  const Request sent = sender.connect(at).send_gather(pieces, 1, {.immediate = 9, .route = here});
  const Completion done = worker.receive_scatter({in.first(30), in.from(30)}, 1, on(here)).get();
  EXPECT_EQ(done.route, here);
  EXPECT_EQ(done.immediate, 9U);
  EXPECT_EQ(done.size, out.size());
  EXPECT_TRUE(holds(in.first(out.size()), 1));
  sent.get();
}

TEST_P(Routing, AReceiveMatchesOnlyItsOwnMailbox) {
  const Request plain = worker.receive(in, 1);
  const Request other = worker.receive(in, 0, {.mask = any_tag, .route = elsewhere});
  offer(8, 1, {.route = here});
  offer(9, 1, {.synchronous = true, .route = here});
  EXPECT_FALSE(plain.test());
  EXPECT_FALSE(other.test());
  EXPECT_FALSE(worker.try_probe(0, any_tag));
  EXPECT_FALSE(worker.try_probe(0, any_tag, elsewhere));
  EXPECT_FALSE(worker.try_probe(0, any_tag, {.mailbox = 8})) << "a mailbox that was never used";

  offer(10, 1, {.route = elsewhere});
  offer(11, 1);
  EXPECT_EQ(other.get().size, 10U);
  EXPECT_EQ(plain.get().size, 11U);
  EXPECT_EQ(worker.receive(in, 1, on(here)).get().size, 8U);
  EXPECT_EQ(worker.receive(in, 1, on(here)).get().size, 9U);
}

TEST_P(RoutingOnOneTransport, OnlyAReceiveThatNamesAPeerComparesFromAndNoneComparesTo) {
  for (const Mailbox mailbox : std::array<Mailbox, 2>{0, 7}) {
    const Request second = back.receive(in, 1, on({mailbox, 2, 99}));
    offer(1, 1, {.route = {mailbox, 1, 5}});
    offer(2, 1, {.route = {mailbox, 0, 0}});
    offer(3, 1, {.route = {mailbox, 3, 5}});
    EXPECT_FALSE(second.test());
    offer(4, 1, {.route = {mailbox, 2, 5}});
    EXPECT_EQ(second.get().route, (headway::Route{mailbox, 2, 5}));
    EXPECT_EQ(back.receive(in, 1, on({mailbox})).get().size, 2U);
    EXPECT_EQ(worker.receive(in, 1, on({mailbox, 3, 99})).get().size, 1U);
    EXPECT_EQ(worker.receive(in, 1, on({mailbox})).get().size, 3U);
  }
}

TEST_P(RoutingOnOneTransport, ProbesAndClaimsFollowIt) {
  std::array<Message, 3> messages;
  const Request probed = back.probe(1, on(here));
  const Request claimed = worker.claim(messages[0], 1, on(here));
  offer(1, 1, {.route = elsewhere});
  EXPECT_FALSE(probed.test() || claimed.test());
  for (const std::size_t size : {2U, 3U, 4U}) offer(size, 1, {.route = here});
  EXPECT_EQ(probed.get().route, here);
  EXPECT_EQ(claimed.get().route, here);

  const headway::Route stranger{here.mailbox, 9};
  EXPECT_FALSE(back.try_probe(1, exact_tag, stranger));
  EXPECT_FALSE(back.try_claim(messages[1], 1, exact_tag, stranger));
  EXPECT_EQ(back.try_probe(1, exact_tag, here).value_or(Completion{}).size, 3U);
  EXPECT_TRUE(back.try_claim(messages[1], 1, exact_tag, here));
  EXPECT_TRUE(worker.try_claim(messages[2], 1, exact_tag, stranger));
  EXPECT_FALSE(worker.try_probe(1, exact_tag, here));
  for (std::size_t i = 0; i < messages.size(); ++i) {
    EXPECT_EQ(messages.at(i).receive(in).get().route, here);
    EXPECT_TRUE(holds(in.first(i + 2), i + 2));
  }
}

TEST_P(RoutingOnOneTransport, ReceiveManyFollowsIt) {
  offer(8, 1, {.route = here});
  offer(9, 1, {.route = elsewhere});
  queue.receive_many(in.first(24), 1, 0, {.source = back, .route = here});
  offer(10, 1);
  offer(11, 1, {.route = {here.mailbox, 9}});
  offer(16, 1, {.synchronous = true, .route = here});
  EXPECT_EQ(next(queue).completion.route, here);
  expect_message(8, 16);
  expect_end(24);
  EXPECT_EQ(back.statistics().unreceived_messages, 3U);
}

TEST_P(Routing, ANotificationFollowsItAndItsData) {
  const Region region = worker.register_buffer(in.first(100_KiB));
  const PutOptions options{.notify = Notification{5, 9, here}};
  for (const std::size_t size : {std::size_t{8}, 100_KiB}) {
    const Bytes out = pattern(size, size);
    const Request put = peer.put(out, region.description(), 0, options);
    const Completion notified = back.receive({}, 5, on(here)).get();
    EXPECT_EQ(notified.route, here);
    EXPECT_EQ(notified.immediate, 9U);
    EXPECT_TRUE(holds(in.first(size), size));
    EXPECT_EQ(put.get().size, size);
  }

  const Bytes out(8);
  EXPECT_EQ(peer.put(out, RemoteRegion(region.key()), 100_KiB, options).wait().error,
            Errc::out_of_range);
  sync();
  EXPECT_EQ(back.statistics().unreceived_messages, 0U);
}

TEST_P(Routing, APlainNotificationDoesNotPassARoutedOne) {
  const Region region = worker.register_buffer(in.first(8));
  const Bytes out(8);
  for (const std::uint16_t to : std::array<std::uint16_t, 4>{1, 0, 2, 0}) {
    peer.put(out, region.description(), 0, {.notify = Notification{5, {}, {.to = to}}}).detach();
  }
  for (const int to : {1, 0, 2, 0}) EXPECT_EQ(back.receive({}, 5, on({})).get().route.to, to);
}

TEST_P(RoutingOnOneTransport, EveryMailboxsReceivesAreCountedAndEnded) {
  const Request cancelled = back.receive({}, 1, on(here));
  const Request named = back.receive({}, 1, on(here));
  const Request anyone = worker.receive({}, 1, on(elsewhere));
  EXPECT_EQ(back.statistics().posted_receives, 2U);
  cancelled.cancel();
  EXPECT_EQ(cancelled.wait().error, Errc::cancelled);
  EXPECT_EQ(back.receive({}, 1, {.deadline = 1ms, .route = here}).wait().error, Errc::timed_out);
  EXPECT_EQ(back.statistics().posted_receives, 1U);

  offer(8, 2, {.route = here});
  sender.close().get();
  EXPECT_EQ(named.wait().error, Errc::peer_closed);
  EXPECT_EQ(back.receive(in, 2, on(here)).get().size, 8U);
  EXPECT_EQ(back.try_probe(1, exact_tag, {.mailbox = 8}).value_or(Completion{}).error,
            Errc::peer_closed);
  EXPECT_FALSE(anyone.test());
  worker.close().get();
  EXPECT_EQ(anyone.wait().error, Errc::closed);
}

TEST_P(Routing, RefusingDropsWhatIsHeldButNotWhatIsClaimed) {
  const Bytes large(eager_limit + 1);
  Message message;
  offer(8, 1, {.route = here});
  worker.claim(message, 1, on(here)).get();
  const Request waiting = peer.send(large, 1, {.deadline = patience, .route = here});
  offer(9, 1, {.route = here});
  offer(10, 1, {.route = elsewhere});

  worker.refuse_unmatched(here.mailbox);
  EXPECT_EQ(waiting.wait().error, Errc::cancelled_by_peer);
  EXPECT_FALSE(worker.try_probe(0, any_tag, here));
  EXPECT_EQ(message.receive(in).get().size, 8U);
  EXPECT_EQ(back.receive(in, 1, on(elsewhere)).get().size, 10U);
}

TEST_P(RoutingOnOneTransport, ARefusingMailboxServesOnlyPostedReceivesUntilItRelents) {
  for (const headway::Route route : {headway::Route{}, here}) {
    worker.refuse_unmatched(route.mailbox);
    const SendOptions synchronous{.synchronous = true, .deadline = patience, .route = route};
    const Request probed = back.probe(1, on(route));
    const Request received = back.receive({}, 2, on(route));
    peer.send({}, 1, {.route = route}).get();
    EXPECT_EQ(peer.send({}, 1, synchronous).wait().error, Errc::cancelled_by_peer);
    EXPECT_EQ(peer.send({}, 2, synchronous).wait().error, success);
    EXPECT_EQ(probed.wait().error, success);
    EXPECT_EQ(received.wait().error, success);
    EXPECT_EQ(back.statistics().unreceived_messages, 0U);

    worker.refuse_unmatched(route.mailbox, false);
    offer(8, 1, {.route = route});
    EXPECT_EQ(back.receive(in, 1, on(route)).get().size, 8U);
  }
}

using RoutingOnABudget = TwoWorkersOnABudget;
INSTANTIATE_TEST_SUITE_P(, RoutingOnABudget, testing::Values(routes().front()),
                         testing::PrintToStringParamName());

// A send past the budget would wait for its match, and be refused.
TEST_P(RoutingOnABudget, RefusedMessagesGiveTheirBudgetBack) {
  worker.refuse_unmatched(here.mailbox);
  const Bytes out(budget / 8);
  for (int i = 0; i < 12; ++i) {
    ASSERT_EQ(peer.send(out, 1, {.deadline = patience, .route = here}).wait().error, success);
    sync();
  }
}

}  // namespace
}  // namespace headway::test
