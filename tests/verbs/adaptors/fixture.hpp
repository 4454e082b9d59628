// Verbs objects that a test owns, as a user of <headway/verbs.hpp> would.
#pragma once

#include "engine/fixture.hpp"

#include <headway/verbs.hpp>

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <memory>
#include <string>
#include <string_view>

namespace headway::test {

// Destroying a queue or an id waits until its events are acknowledged, so every test checks that.
struct Destroy {
  void operator()(ibv_context* device) const;
  void operator()(ibv_pd* domain) const;
  void operator()(ibv_comp_channel* channel) const;
  void operator()(ibv_cq* queue) const;
  void operator()(ibv_srq* queue) const;
  void operator()(ibv_qp* pair) const;
  void operator()(rdma_event_channel* channel) const;
  void operator()(rdma_cm_id* id) const;  // With its queue pair.
};

template <class Object>
using Owned = std::unique_ptr<Object, Destroy>;

// Throws errno, after `doing`, unless `succeeded`.
void require_success(bool succeeded, const char* doing);

template <class Object>
Owned<Object> own(Object* object) {
  require_success(object != nullptr, "making a verbs object");
  return Owned<Object>(object);
}

// Null if there is none of that name.
Owned<ibv_context> open_device(std::string_view name);

// A completion queue, with a channel of its own unless `with_channel` is false.
struct Queue {
  Queue(ibv_context& device, int size, bool with_channel = true);

  // Makes `count` receives complete, flushed, with the `wr_id`s that follow those of the last call.
  // That takes no network, so it works on any device.
  void complete(unsigned count);

  Owned<ibv_pd> domain;
  Owned<ibv_comp_channel> channel;
  Owned<ibv_cq> native;
  std::vector<Owned<ibv_qp>> pairs;
  std::uint64_t posted = 0;
};

// Puts a pipe in the place of `descriptor`, calls `first`, and then hangs up, as the removal of a
// card does. Software devices wait to be closed instead.
void hang_up(Descriptor descriptor, const Action& first = {});

[[nodiscard]] bool comes_readable(Descriptor descriptor);

// What a handler was told by the connection manager.
struct Heard {
  rdma_cm_event_type type;
  rdma_cm_id* id;
  rdma_cm_id* listener;
  int status;
  std::string data;  // Up to the first zero.
};

// A handler that keeps what it is told. Copies share that.
class Ear {
 public:
  void operator()(const rdma_cm_event& event) const;
  // The next event. Throws if it is of another type.
  Heard expect(rdma_cm_event_type type) const;
  [[nodiscard]] std::size_t unread() const { return inbox_.size(); }

 private:
  Inbox<Heard> inbox_;
};

// The steps of a connection from rxe0 to rxe1. Each throws if it cannot begin.
Owned<rdma_cm_id> make_id(rdma_event_channel& channel);
void start_listening(rdma_cm_id& id);
void start_resolving(rdma_cm_id& id);
void make_queue_pair(rdma_cm_id& id, ibv_cq* queue = nullptr, ibv_srq* shared = nullptr);
void accept_request(rdma_cm_id& id, std::string_view data = {});
void send_nothing(rdma_cm_id& id);

// The side that connects, with a channel and a context of its own.
struct Client {
  // Sends a request with `data` to `listener`.
  Client(const Engine& engine, rdma_cm_id& listener, std::string_view data = {});

  Context context;
  Owned<rdma_event_channel> channel;
  Owned<rdma_cm_id> id;
  Ear ear;
  Subscription subscription;
};

// Skips unless the machine has the near device.
class AdaptorTest : public EngineTest {
 protected:
  void SetUp() override;

  Owned<ibv_context> device;
};

// Skips outside the guest, whose addresses and links these tests use.
class GuestAdaptorTest : public AdaptorTest {
 protected:
  void SetUp() override;
};

}  // namespace headway::test
