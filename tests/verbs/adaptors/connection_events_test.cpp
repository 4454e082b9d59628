#include "verbs/adaptors/fixture.hpp"
#include "verbs/fixture.hpp"

namespace headway::test {
namespace {

constexpr int rejected_by_application = 28;  // Not 8, which says that nobody listens.

// How many ids the kernel has on the device that listens.
std::ptrdiff_t ids_on_rxe1() {
  return std::ranges::count(rdma_tool("resource show cm_id link rxe1"), '\n');
}

class ConnectionEventsAdaptor : public GuestAdaptorTest {
 protected:
  void SetUp() override {
    GuestAdaptorTest::SetUp();
    if (IsSkipped()) return;
    channel = own(rdma_create_event_channel());
    listener = make_id(*channel);
    start_listening(*listener);
  }

  Owned<rdma_event_channel> channel;
  Owned<rdma_cm_id> listener;
  Ear ear;
};

TEST_F(ConnectionEventsAdaptor, AConnectionIsMadeUsedAndEnded) {
  const VerbsConnectionEvents adaptor(context, *channel);
  const Queue queue(*listener->verbs, 8);
  Owned<rdma_cm_id> id;
  const Ear ear_of_id;
  Subscription of_id;
  const Subscription listening = adaptor.subscribe(*listener, [&](const rdma_cm_event& event) {
    EXPECT_TRUE(context.held_by_this_thread());
    id.reset(event.id);
    of_id = adaptor.subscribe(*id, [&](const rdma_cm_event& own_event) {
      if (own_event.event == RDMA_CM_EVENT_DISCONNECTED) {
        rdma_disconnect(id.get());
        of_id.remove();
        id.reset();
      }
      ear_of_id(own_event);
    });
    make_queue_pair(*id, queue.native.get());
    ibv_recv_wr request{};
    ibv_recv_wr* refused = nullptr;
    EXPECT_EQ(ibv_post_recv(id->qp, &request, &refused), 0);
    accept_request(*id, "come in");
    ear(event);
  });
  const Inbox<ibv_wc> received;
  VerbsCompletions source(*queue.native, [&](std::span<const ibv_wc> all) { received(all[0]); });
  const Pump pump(context, source);

  Client client(engine, *listener, "knock");
  const Heard request = ear.expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  EXPECT_EQ(request.listener, listener.get());
  EXPECT_EQ(request.data, "knock");
  EXPECT_EQ(client.ear.expect(RDMA_CM_EVENT_ESTABLISHED).data, "come in");
  EXPECT_EQ(ear_of_id.expect(RDMA_CM_EVENT_ESTABLISHED).id, request.id);
  EXPECT_TRUE(falls_asleep(engine, 5 * moment));

  send_nothing(*client.id);
  EXPECT_EQ(received.take().status, IBV_WC_SUCCESS);

  {
    const Hold hold = client.context.hold();
    ASSERT_EQ(rdma_disconnect(client.id.get()), 0);
  }
  EXPECT_EQ(ear_of_id.expect(RDMA_CM_EVENT_DISCONNECTED).id, request.id);
  client.ear.expect(RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_EQ(ear.unread(), 0U);
  EXPECT_EQ(log.all(), "");
}

TEST_F(ConnectionEventsAdaptor, AHandlerRejectsAndDestroysEverything) {
  auto adaptor = std::make_unique<VerbsConnectionEvents>(context, *channel);
  Subscription listening;
  Hold hold = context.hold();
  listening = adaptor->subscribe(*listener, [&](const rdma_cm_event& event) {
    EXPECT_EQ(rdma_reject(event.id, "go away", 7), 0);
    own(event.id).reset();
    listening.remove();
    listener.reset();
    adaptor.reset();
    channel.reset();
    ear(event);
  });
  const Client client(engine, *listener, "knock");
  hold.release();
  EXPECT_EQ(ear.expect(RDMA_CM_EVENT_CONNECT_REQUEST).data, "knock");
  EXPECT_EQ(client.ear.expect(RDMA_CM_EVENT_REJECTED).data, "go away");
  EXPECT_TRUE(falls_asleep(engine));
  EXPECT_EQ(log.all(), "");
}

TEST_F(ConnectionEventsAdaptor, ARequestThatNobodyTakesIsRejectedAndItsIdDestroyed) {
  const VerbsConnectionEvents adaptor(context, *channel);
  EXPECT_EQ(Client(engine, *listener).ear.expect(RDMA_CM_EVENT_REJECTED).status,
            rejected_by_application);

  // So is one whose subscriber leaves after it has arrived.
  Subscription listening = adaptor.subscribe(*listener, ear);
  Hold hold = context.hold();
  const Client client(engine, *listener);
  ASSERT_TRUE(comes_readable(channel->fd));
  listening.remove();
  hold.release();
  EXPECT_EQ(client.ear.expect(RDMA_CM_EVENT_REJECTED).status, rejected_by_application);
  catch_up(engine);
  EXPECT_EQ(ear.unread(), 0U);
  EXPECT_EQ(ids_on_rxe1(), 1);
}

TEST_F(ConnectionEventsAdaptor, AHandlerThatThrowsKeepsTheNewId) {
  const Subscription listening = VerbsConnectionEvents(context, *channel)
                                     .subscribe(*listener, [&](const rdma_cm_event& event) {
                                       ear(event);
                                       throw std::runtime_error("burnt");
                                     });
  const Client client(engine, *listener);
  const auto id = own(ear.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);
  catch_up(engine);
  EXPECT_THAT(log.at(LogLevel::error), HasSubstr("burnt"));
  {
    const Hold hold = context.hold();
    ASSERT_EQ(rdma_reject(id.get(), "late", 4), 0);
  }
  EXPECT_EQ(client.ear.expect(RDMA_CM_EVENT_REJECTED).data, "late");
}

TEST_F(ConnectionEventsAdaptor, EventsThatWaitAtTheStartAreKeptForWhoHoldsTheContext) {
  const Client client(engine, *listener, "early");
  ASSERT_TRUE(comes_readable(channel->fd));
  const Hold hold = context.hold();
  const VerbsConnectionEvents adaptor(context, *channel);
  const Subscription listening = adaptor.subscribe(*listener, ear);
  EXPECT_EQ(ear.unread(), 0U);
  EXPECT_EQ(adaptor.poll(), 1U);
  const Heard request = ear.expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  own(request.id).reset();
  EXPECT_EQ(request.data, "early");
}

// Each id is likely to have the address of the one before, whose event may be on its way.
TEST_F(ConnectionEventsAdaptor, AnotherThreadDestroysIdsAsTheirEventsArrive) {
  const VerbsConnectionEvents adaptor(context, *channel);
  for (int round = 0; round < scaled(30, 500); ++round) {
    {
      const auto busy = make_id(*channel);
      const Subscription subscription = adaptor.subscribe(*busy, [](const rdma_cm_event&) {});
      const Hold hold = context.hold();
      start_resolving(*busy);
    }
    const auto idle = make_id(*channel);
    const Subscription subscription = adaptor.subscribe(*idle, ear);
    on_thread_of(engine, [] {});
  }
  EXPECT_EQ(ear.unread(), 0U);
  EXPECT_EQ(log.all(), "");
}

TEST_F(ConnectionEventsAdaptor, RefusesBadSubscriptions) {
  VerbsConnectionEvents adaptor(context, *channel);
  const auto other_channel = own(rdma_create_event_channel());
  const auto stranger = make_id(*other_channel);
  const auto subscribing = [&](const rdma_cm_id& id) {
    return [&] { static_cast<void>(adaptor.subscribe(id, ear)); };
  };
  EXPECT_TRUE(refused(subscribing(*stranger), Errc::bad_argument, "another event channel"));
  EXPECT_TRUE(refused([&] { static_cast<void>(adaptor.subscribe(*listener, {})); },
                      Errc::bad_argument, "handler"));
  const Subscription listening = adaptor.subscribe(*listener, ear);
  EXPECT_TRUE(refused(subscribing(*listener), Errc::duplicate_id));
  const VerbsConnectionEvents taken = std::move(adaptor);
  EXPECT_TRUE(refused(subscribing(*listener), Errc::bad_argument, "empty"));
}

TEST_F(ConnectionEventsAdaptor, ADescriptorThatHangsUpIsLoggedAndLeftAlone) {
  listener.reset();
  hang_up(channel->fd);
  const VerbsConnectionEvents adaptor(context, *channel);
  EXPECT_TRUE(eventually([&] { return !log.at(LogLevel::error).empty(); }));
  EXPECT_THAT(log.at(LogLevel::error), HasSubstr("\"connection events\" is no longer watched"));
  EXPECT_TRUE(falls_asleep(engine));
}

TEST_F(ConnectionEventsAdaptor, AForkedChildTakesNothingFromItsParent) {
  auto adaptor = std::make_unique<VerbsConnectionEvents>(context, *channel);
  const auto id = make_id(*channel);
  Subscription subscription = adaptor->subscribe(*id, ear);
  {
    const Stall stall(engine);
    start_resolving(*id);
    ASSERT_TRUE(comes_readable(channel->fd));
    run_forked([&] {
      EXPECT_EQ(adaptor->poll(), 0U);
      EXPECT_TRUE(
          refused([&] { static_cast<void>(adaptor->subscribe(*listener, ear)); }, Errc::forked));
      subscription.remove();
      adaptor.reset();
    });
  }
  EXPECT_EQ(ear.expect(RDMA_CM_EVENT_ADDR_RESOLVED).id, id.get());
}

TEST_F(ConnectionEventsAdaptor, AHandlerDestroysItsIdWhenTheDeviceIsRemoved) {
  Removal removal("rxe1");
  Subscription listening;
  {
    const Hold hold = context.hold();
    listening = VerbsConnectionEvents(context, *channel)
                    .subscribe(*listener, [&](const rdma_cm_event& event) {
                      listening.remove();
                      listener.reset();
                      ear(event);
                    });
  }
  removal.start();
  ear.expect(RDMA_CM_EVENT_DEVICE_REMOVAL);
  // librdmacm closes a device that has gone only when it next lists them.
  ASSERT_TRUE(eventually([] { return open_device("rxe1") == nullptr; }));
  rdma_free_devices(rdma_get_devices(nullptr));
  EXPECT_TRUE(removal.finishes());
}

}  // namespace
}  // namespace headway::test
