#include "verbs/adaptors/fixture.hpp"

#include "support/adapters.hpp"

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include <cstring>

namespace headway::test {
namespace {

constexpr int patience_ms = std::chrono::milliseconds(patience).count();

struct Address {
  explicit Address(const char* host, in_port_t port = 0) {
    inet.sin_family = AF_INET;
    inet.sin_port = port;
    inet.sin_addr.s_addr = inet_addr(host);
  }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&inet); }

  sockaddr_in inet{};
};

// The kernel misses an ARP reply that comes at once, and looks again only when the time is up.
constexpr int resolving_ms = 500;

void resolve(rdma_cm_id& id, in_port_t port) {
  require_success(rdma_resolve_addr(&id, Address("192.0.2.1").get(),
                                    Address("192.0.2.2", port).get(), resolving_ms) == 0,
                  "rdma_resolve_addr");
}

ibv_qp_init_attr pair_attributes(ibv_cq* queue, unsigned receives) {
  ibv_qp_init_attr attributes{};
  attributes.send_cq = attributes.recv_cq = queue;
  attributes.cap = {.max_send_wr = 4,
                    .max_recv_wr = receives,
                    .max_send_sge = 1,
                    .max_recv_sge = 1,
                    .max_inline_data = 0};
  attributes.qp_type = IBV_QPT_RC;
  return attributes;
}

rdma_conn_param parameters_with(std::string_view data) {
  rdma_conn_param parameters{};
  parameters.private_data = data.data();
  parameters.private_data_len = static_cast<std::uint8_t>(data.size());
  parameters.retry_count = parameters.rnr_retry_count = 7;
  return parameters;
}

}  // namespace

void Destroy::operator()(ibv_context* device) const { EXPECT_EQ(ibv_close_device(device), 0); }
void Destroy::operator()(ibv_pd* domain) const { EXPECT_EQ(ibv_dealloc_pd(domain), 0); }
void Destroy::operator()(ibv_comp_channel* channel) const {
  EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);
}
void Destroy::operator()(ibv_cq* queue) const { EXPECT_EQ(ibv_destroy_cq(queue), 0); }
void Destroy::operator()(ibv_srq* queue) const { EXPECT_EQ(ibv_destroy_srq(queue), 0); }
void Destroy::operator()(ibv_qp* pair) const { EXPECT_EQ(ibv_destroy_qp(pair), 0); }
void Destroy::operator()(rdma_event_channel* channel) const { rdma_destroy_event_channel(channel); }
void Destroy::operator()(rdma_cm_id* id) const {
  if (id->qp != nullptr) rdma_destroy_qp(id);
  EXPECT_EQ(rdma_destroy_id(id), 0);
}

void require_success(bool succeeded, const char* doing) {
  if (!succeeded) throw std::system_error(errno, std::system_category(), doing);
}

Owned<ibv_context> open_device(std::string_view name) {
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(&count),
                                                                  ibv_free_device_list);
  for (ibv_device* const device : std::span(list.get(), static_cast<std::size_t>(count))) {
    if (ibv_get_device_name(device) == name) return own(ibv_open_device(device));
  }
  return nullptr;
}

Queue::Queue(ibv_context& device, int size, bool with_channel)
    : domain(own(ibv_alloc_pd(&device))),
      channel(with_channel ? own(ibv_create_comp_channel(&device)) : nullptr),
      native(own(ibv_create_cq(&device, size, nullptr, channel.get(), 0))) {}

void Queue::complete(unsigned count) {
  ibv_qp_init_attr attributes = pair_attributes(native.get(), count);
  ibv_qp* const pair = pairs.emplace_back(own(ibv_create_qp(domain.get(), &attributes))).get();
  ibv_qp_attr state{};
  state.qp_state = IBV_QPS_INIT;
  state.port_num = 1;
  require_success(
      ibv_modify_qp(pair, &state,
                    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) == 0,
      "ibv_modify_qp");
  for (unsigned index = 0; index < count; ++index) {
    ibv_recv_wr request{};
    request.wr_id = posted++;
    ibv_recv_wr* refused = nullptr;
    require_success(ibv_post_recv(pair, &request, &refused) == 0, "ibv_post_recv");
  }
  state.qp_state = IBV_QPS_ERR;
  require_success(ibv_modify_qp(pair, &state, IBV_QP_STATE) == 0, "ibv_modify_qp");
}

void hang_up(Descriptor descriptor, const Action& first) {
  std::array<int, 2> ends{};
  require_success(pipe(ends.data()) == 0 && dup2(ends[0], descriptor) == descriptor, "pipe");
  if (first) first();
  for (const int end : ends) close(end);
}

bool comes_readable(Descriptor descriptor) {
  pollfd wanted{.fd = descriptor, .events = POLLIN, .revents = 0};
  return poll(&wanted, 1, patience_ms) == 1;
}

void Ear::operator()(const rdma_cm_event& event) const {
  const auto* const data = static_cast<const char*>(event.param.conn.private_data);
  inbox_({.type = event.event,
          .id = event.id,
          .listener = event.listen_id,
          .status = event.status,
          .data = data != nullptr
                      ? std::string(data, strnlen(data, event.param.conn.private_data_len))
                      : ""});
}

Heard Ear::expect(rdma_cm_event_type type) const {
  Heard heard = inbox_.take();
  if (heard.type == type) return heard;
  throw std::runtime_error(std::string(rdma_event_str(heard.type)) + " came, not " +
                           rdma_event_str(type));
}

Owned<rdma_cm_id> make_id(rdma_event_channel& channel) {
  rdma_cm_id* id = nullptr;
  require_success(rdma_create_id(&channel, &id, nullptr, RDMA_PS_TCP) == 0, "rdma_create_id");
  return own(id);
}

void start_listening(rdma_cm_id& id) {
  require_success(rdma_bind_addr(&id, Address("192.0.2.2").get()) == 0, "rdma_bind_addr");
  require_success(rdma_listen(&id, 8) == 0, "rdma_listen");
}

void start_resolving(rdma_cm_id& id) { resolve(id, htons(1)); }

void make_queue_pair(rdma_cm_id& id, ibv_cq* queue, ibv_srq* shared) {
  ibv_qp_init_attr attributes = pair_attributes(queue, 4);
  attributes.srq = shared;
  require_success(rdma_create_qp(&id, nullptr, &attributes) == 0, "rdma_create_qp");
}

void accept_request(rdma_cm_id& id, std::string_view data) {
  rdma_conn_param parameters = parameters_with(data);
  require_success(rdma_accept(&id, &parameters) == 0, "rdma_accept");
}

void send_nothing(rdma_cm_id& id) {
  ibv_send_wr request{};
  request.opcode = IBV_WR_SEND;
  ibv_send_wr* refused = nullptr;
  require_success(ibv_post_send(id.qp, &request, &refused) == 0, "ibv_post_send");
}

Client::Client(const Engine& engine, rdma_cm_id& listener, std::string_view data)
    : context(engine),
      channel(own(rdma_create_event_channel())),
      id(make_id(*channel)),
      subscription(VerbsConnectionEvents(context, *channel).subscribe(*id, ear)) {
  Hold hold = context.hold();
  resolve(*id, rdma_get_src_port(&listener));
  hold.release();
  ear.expect(RDMA_CM_EVENT_ADDR_RESOLVED);

  hold = context.hold();
  require_success(rdma_resolve_route(id.get(), patience_ms) == 0, "rdma_resolve_route");
  hold.release();
  ear.expect(RDMA_CM_EVENT_ROUTE_RESOLVED);

  hold = context.hold();
  make_queue_pair(*id);
  rdma_conn_param parameters = parameters_with(data);
  require_success(rdma_connect(id.get(), &parameters) == 0, "rdma_connect");
}

void AdaptorTest::SetUp() {
  const std::string name = near_device();
  device = open_device(name.substr(0, name.find(':')));
  if (!device) GTEST_SKIP() << "TEST_NEAR_DEVICE names no RDMA device";
}

void GuestAdaptorTest::SetUp() {
  if (!in_guest()) GTEST_SKIP() << "this needs the devices and addresses of tools/rdma-guest";
  AdaptorTest::SetUp();
}

}  // namespace headway::test
