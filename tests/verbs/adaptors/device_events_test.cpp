#include "verbs/adaptors/fixture.hpp"
#include "verbs/fixture.hpp"

namespace headway::test {
namespace {

class DeviceEventsAdaptor : public GuestAdaptorTest {
 protected:
  using Events = Inbox<ibv_async_event>;

  // Ports report some changes twice, and others that these tests do not ask about.
  static ibv_async_event await(const Events& events, ibv_event_type type) {
    for (;;) {
      if (const ibv_async_event event = events.take(); event.event_type == type) return event;
    }
  }

  // Leaves at least one IBV_EVENT_CQ_ERR to be read.
  void overrun(Queue& queue) const {
    queue.complete(static_cast<unsigned>(queue.native->cqe) + 1);
    ASSERT_TRUE(comes_readable(device->async_fd));
  }

  Events events;
};

TEST_F(DeviceEventsAdaptor, AnOverrunIsAcknowledgedThoughItsHandlerThrows) {
  Queue queue(*device, 2);
  const Subscription subscription =
      VerbsDeviceEvents(context, *device).subscribe([&](const ibv_async_event& event) {
        events(event);
        throw std::runtime_error("burnt");
      });
  queue.complete(16);
  EXPECT_EQ(await(events, IBV_EVENT_CQ_ERR).element.cq, queue.native.get());
}

TEST_F(DeviceEventsAdaptor, AHandlerDestroysTheQueueItselfTheAdaptorAndTheDevice) {
  auto queue = std::make_unique<Queue>(*device, 2);
  auto adaptor = std::make_unique<VerbsDeviceEvents>(context, *device);
  Subscription subscription;
  {
    const Hold hold = context.hold();
    subscription = adaptor->subscribe([&](const ibv_async_event& event) {
      EXPECT_EQ(event.element.cq, queue->native.get());
      queue.reset();
      subscription.remove();
      adaptor.reset();
      device.reset();
      events(event);
    });
    queue->complete(16);
  }
  EXPECT_EQ(events.take().event_type, IBV_EVENT_CQ_ERR);
  EXPECT_TRUE(falls_asleep(engine));
  EXPECT_EQ(events.size(), 0U);
  EXPECT_EQ(log.all(), "");
}

TEST_F(DeviceEventsAdaptor, AnotherThreadDestroysTheQueueWhileAHandlerHasItsEvent) {
  auto queue = std::make_unique<Queue>(*device, 2);
  const Subscription subscription =
      VerbsDeviceEvents(context, *device).subscribe([&](const ibv_async_event&) { gate(); });
  {
    const Stall stall(engine);  // So that the handler is not left to this thread.
    overrun(*queue);
  }
  gate.await();
  queue.reset();
  gate.open();
  EXPECT_TRUE(falls_asleep(engine));
}

TEST_F(DeviceEventsAdaptor, ASharedReceiveQueueReportsItsLimit) {
  const auto channel = own(rdma_create_event_channel());
  const auto listener = make_id(*channel);
  start_listening(*listener);
  const Ear ear;
  const Subscription listening = VerbsConnectionEvents(context, *channel).subscribe(*listener, ear);
  const Client client(engine, *listener);
  auto id = own(ear.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);

  const Queue queue(*id->verbs, 8);
  ibv_srq_init_attr attributes{.srq_context = nullptr,
                               .attr = {.max_wr = 4, .max_sge = 1, .srq_limit = 2}};
  auto shared = own(ibv_create_srq(id->pd, &attributes));
  ibv_recv_wr request{};
  ibv_recv_wr* refused = nullptr;
  for (int index = 0; index < 2; ++index) {
    ASSERT_EQ(ibv_post_srq_recv(shared.get(), &request, &refused), 0);
  }
  ibv_srq_attr limit{.max_wr = 0, .max_sge = 0, .srq_limit = 2};
  ASSERT_EQ(ibv_modify_srq(shared.get(), &limit, IBV_SRQ_LIMIT), 0);

  Hold hold = context.hold();
  const Subscription subscription =
      VerbsDeviceEvents(context, *id->verbs).subscribe([&](const ibv_async_event& event) {
        if (event.event_type != IBV_EVENT_SRQ_LIMIT_REACHED) return;
        EXPECT_EQ(event.element.srq, shared.get());
        rdma_destroy_qp(id.get());
        shared.reset();
        calls();
      });
  make_queue_pair(*id, queue.native.get(), shared.get());
  accept_request(*id);
  hold.release();
  client.ear.expect(RDMA_CM_EVENT_ESTABLISHED);
  send_nothing(*client.id);
  EXPECT_TRUE(calls.reaches(1));
}

TEST_F(DeviceEventsAdaptor, EventsFromBeforeTheFirstSubscriptionAreDropped) {
  Queue early(*device, 2);
  Queue late(*device, 2);
  const VerbsDeviceEvents adaptor(context, *device);
  overrun(early);
  const Stall stall(engine);
  const Subscription subscription = adaptor.subscribe(events);
  overrun(late);
  EXPECT_EQ(adaptor.poll(), 1U);
  EXPECT_EQ(events.take().element.cq, late.native.get());
}

TEST_F(DeviceEventsAdaptor, ADescriptorThatHangsUpIsLoggedAndLeftAlone) {
  const VerbsDeviceEvents adaptor(context, *device);
  Subscription subscription;
  hang_up(device->async_fd, [&] { subscription = adaptor.subscribe(events); });
  EXPECT_TRUE(eventually([&] { return !log.at(LogLevel::error).empty(); }));
  EXPECT_THAT(log.at(LogLevel::error), HasSubstr("\"events of rxe0\" is no longer watched"));
  EXPECT_TRUE(falls_asleep(engine));
  EXPECT_EQ(events.size(), 0U);
}

TEST_F(DeviceEventsAdaptor, AForkedChildTakesNothingFromItsParent) {
  Queue queue(*device, 2);
  auto adaptor = std::make_unique<VerbsDeviceEvents>(context, *device);
  Subscription subscription = adaptor->subscribe(events);
  {
    const Stall stall(engine);
    overrun(queue);
    run_forked([&] {
      EXPECT_EQ(adaptor->poll(), 0U);
      EXPECT_TRUE(refused([&] { static_cast<void>(adaptor->subscribe(events)); }, Errc::forked));
      subscription.remove();
      adaptor.reset();
    });
  }
  EXPECT_EQ(events.take().event_type, IBV_EVENT_CQ_ERR);
}

// Last: on Linux 6.12, rxe0 makes no more connections once its link has been down.
TEST_F(DeviceEventsAdaptor, EverySubscriberHearsThePortGoDownAndUp) {
  const VerbsDeviceEvents adaptor(context, *device);
  const Events others;
  const Subscription thrower =
      adaptor.subscribe([](const ibv_async_event&) { throw std::runtime_error("burnt"); });
  const Subscription first = adaptor.subscribe(events);
  Subscription removed = adaptor.subscribe([&](const ibv_async_event&) { calls(); });
  const Subscription second = adaptor.subscribe(others);
  removed.remove();
  {
    const LinkDown down;
    for (const Events& each : {events, others}) {
      EXPECT_EQ(await(each, IBV_EVENT_PORT_ERR).element.port_num, 1);
    }
  }
  for (const Events& each : {events, others}) {
    EXPECT_EQ(await(each, IBV_EVENT_PORT_ACTIVE).element.port_num, 1);
  }
  EXPECT_EQ(calls.value(), 0);
  EXPECT_THAT(log.at(LogLevel::error), AllOf(HasSubstr("events of rxe0"), HasSubstr("burnt")));
  EXPECT_TRUE(falls_asleep(engine, 5 * moment));
}

}  // namespace
}  // namespace headway::test
