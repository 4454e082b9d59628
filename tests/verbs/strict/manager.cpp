// The connection manager.
#include "verbs/strict/hooks.hpp"
#include "verbs/strict/state.hpp"

#include <array>

namespace headway::test::strict {
namespace {

// InfiniBand's limits, which RoCE shares. They apply to iWARP here too, so that any test shows
// them.
constexpr unsigned most_in_request = 56;
constexpr unsigned most_in_reply = 196;
constexpr unsigned most_in_rejection = 148;

void check_private_data(unsigned size, unsigned most, const char* call) {
  require(size <= most, call, " is given ", size, " bytes of private data, over the limit of ",
          most);
}

void check_parameters(const rdma_cm_id& id, const rdma_conn_param* wanted, unsigned most,
                      const char* call) {
  if (wanted == nullptr) return;
  check_private_data(wanted->private_data_len, most, call);
  if (id.verbs == nullptr) return;
  const ibv_device_attr limits = limits_of(id.verbs);
  if (limits.max_qp == 0) return;  // The device has gone.
  require(wanted->initiator_depth == RDMA_MAX_INIT_DEPTH ||
              wanted->initiator_depth <= limits.max_qp_init_rd_atom,
          "an initiator's read depth of ", +wanted->initiator_depth, " is over the device's");
  require(wanted->responder_resources == RDMA_MAX_RESP_RES ||
              wanted->responder_resources <= limits.max_qp_rd_atom,
          "a responder's read depth of ", +wanted->responder_resources, " is over the device's");
}

rdma_event_channel* create_event_channel() {
  if (injected_error("rdma_create_event_channel") != 0) return nullptr;
  if (Registry().controls.machine.no_devices) {
    errno = ENODEV;
    return nullptr;
  }
  rdma_event_channel* const channel = real<create_event_channel>();
  if (channel != nullptr) Registry().objects.channels.insert(channel);
  return channel;
}

void destroy_event_channel(rdma_event_channel* channel) {
  {
    const Registry registry;
    for (const rdma_cm_id* id : registry.objects.ids) {
      require(id->channel != channel, "an event channel is destroyed before its ids");
    }
    registry.objects.channels.erase(channel);
  }
  real<destroy_event_channel>(channel);
}

int create_id(rdma_event_channel* channel, rdma_cm_id** id, void* owner, rdma_port_space space) {
  if (injected_error("rdma_create_id") != 0) return -1;
  if (real<create_id>(channel, id, owner, space) != 0) return -1;
  Registry().objects.ids.insert(*id);
  return 0;
}

int destroy_id(rdma_cm_id* id) {
  {
    const Registry registry;
    for (const auto& [event, held_up] : registry.objects.manager_events) {
      require(held_up != id, "an id is destroyed with an event that was never acknowledged");
    }
    registry.objects.ids.erase(id);
  }
  return real<destroy_id>(id);
}

int get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  if (real<get_cm_event>(channel, event) != 0) return -1;
  const rdma_cm_event& got = **event;
  const bool is_request = got.event == RDMA_CM_EVENT_CONNECT_REQUEST;
  const Registry registry;
  registry.objects.manager_events[*event] = is_request ? got.listen_id : got.id;
  if (is_request && registry.objects.ids.contains(got.listen_id)) {
    registry.objects.ids.insert(got.id);
  }
  return 0;
}

int ack_cm_event(rdma_cm_event* event) {
  require(Registry().objects.manager_events.erase(event) == 1, "an event is acknowledged twice");
  return real<ack_cm_event>(event);
}

int bind_addr(rdma_cm_id* id, sockaddr* address) {
  if (injected_error("rdma_bind_addr", id->verbs) != 0) return -1;
  return real<bind_addr>(id, address);
}

int listen_on(rdma_cm_id* id, int backlog) {
  if (injected_error("rdma_listen", id->verbs) != 0) return -1;
  return real<listen_on>(id, backlog);
}

int resolve_addr(rdma_cm_id* id, sockaddr* from, sockaddr* to, int milliseconds) {
  if (injected_error("rdma_resolve_addr", id->verbs) != 0) return -1;
  return real<resolve_addr>(id, from, to, milliseconds);
}

int resolve_route(rdma_cm_id* id, int milliseconds) {
  if (injected_error("rdma_resolve_route", id->verbs) != 0) return -1;
  return real<resolve_route>(id, milliseconds);
}

int init_qp_attr(rdma_cm_id* id, ibv_qp_attr* attributes, int* mask) {
  if (injected_error("rdma_init_qp_attr", id->verbs) != 0) return -1;
  return real<init_qp_attr>(id, attributes, mask);
}

int connect_id(rdma_cm_id* id, rdma_conn_param* wanted) {
  check_parameters(*id, wanted, most_in_request, "rdma_connect");
  if (injected_error("rdma_connect", id->verbs) != 0) return -1;
  return real<connect_id>(id, wanted);
}

int accept_id(rdma_cm_id* id, rdma_conn_param* wanted) {
  check_parameters(*id, wanted, most_in_reply, "rdma_accept");
  if (injected_error("rdma_accept", id->verbs) != 0) return -1;
  return real<accept_id>(id, wanted);
}

int establish(rdma_cm_id* id) {
  if (injected_error("rdma_establish", id->verbs) != 0) return -1;
  return real<establish>(id);
}

int reject(rdma_cm_id* id, const void* data, std::uint8_t size) {
  check_private_data(size, most_in_rejection, "rdma_reject");
  return real<reject>(id, data, size);
}

}  // namespace

std::span<const Hook> manager_hooks() {
  static constexpr std::array hooks{hook<create_event_channel>("rdma_create_event_channel"),
                                    hook<destroy_event_channel>("rdma_destroy_event_channel"),
                                    hook<create_id>("rdma_create_id"),
                                    hook<destroy_id>("rdma_destroy_id"),
                                    hook<get_cm_event>("rdma_get_cm_event"),
                                    hook<ack_cm_event>("rdma_ack_cm_event"),
                                    hook<bind_addr>("rdma_bind_addr"),
                                    hook<listen_on>("rdma_listen"),
                                    hook<resolve_addr>("rdma_resolve_addr"),
                                    hook<resolve_route>("rdma_resolve_route"),
                                    hook<init_qp_attr>("rdma_init_qp_attr"),
                                    hook<connect_id>("rdma_connect"),
                                    hook<accept_id>("rdma_accept"),
                                    hook<establish>("rdma_establish"),
                                    hook<reject>("rdma_reject")};
  return hooks;
}

}  // namespace headway::test::strict
