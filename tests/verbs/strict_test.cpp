// The strict layer itself: it catches planted violations, and lets correct use through.
#include "verbs/traffic.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include <tuple>

namespace headway::test {
namespace {

template <class Function>
Function* find(const char* library, const char* symbol, const char* version) {
  return reinterpret_cast<Function*>(dlvsym(dlopen(library, RTLD_NOW), symbol, version));
}

// An export, as Headway's loader would get it.
#define VERBS(name) find<decltype(name)>("libibverbs.so.1", #name, "IBVERBS_1.1")
#define MANAGER(name) find<decltype(name)>("librdmacm.so.1", #name, "RDMACM_1.0")

constexpr std::uint32_t depth = 4;
constexpr std::uint32_t most_inline = 32;

// A queue pair on rxe0 that is connected to itself. Only forked children make one, so it has no
// destructor.
struct Loop {
  explicit Loop(int completions = 63) {
    VERBS(ibv_query_device);  // The layer needs these two.
    VERBS(ibv_query_port);
    ibv_device** device = VERBS(ibv_get_device_list)(nullptr);
    while (std::string_view((*device)->name) != "rxe0") ++device;
    context = VERBS(ibv_open_device)(*device);
    fcntl(context->async_fd, F_SETFL, O_NONBLOCK);
    domain = VERBS(ibv_alloc_pd)(context);
    region = with_rights(IBV_ACCESS_LOCAL_WRITE);
    piece = {reinterpret_cast<std::uintptr_t>(memory.begin()), 8, region->lkey};
    queue = VERBS(ibv_create_cq)(context, completions, nullptr, nullptr, 0);
    ibv_qp_init_attr wanted{};
    wanted.send_cq = wanted.recv_cq = queue;
    wanted.cap = {depth, depth, 1, 1, most_inline};
    wanted.qp_type = IBV_QPT_RC;
    pair = VERBS(ibv_create_qp)(domain, &wanted);
    connect();
  }

  void connect() const {
    ibv_qp_attr to{};
    to.port_num = to.ah_attr.port_num = 1;
    to.path_mtu = IBV_MTU_1024;
    to.dest_qp_num = pair->qp_num;
    to.max_rd_atomic = to.max_dest_rd_atomic = to.min_rnr_timer = 1;
    to.rnr_retry = to.retry_cnt = 7;
    to.timeout = 18;
    to.ah_attr.is_global = to.ah_attr.grh.hop_limit = to.ah_attr.grh.sgid_index = 1;
    VERBS(ibv_query_gid)(context, 1, 1, &to.ah_attr.grh.dgid);
    const auto move = [&](ibv_qp_state state, int fields) {
      to.qp_state = state;
      ASSERT_EQ(VERBS(ibv_modify_qp)(pair, &to, IBV_QP_STATE | fields), 0);
    };
    move(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    move(IBV_QPS_RTS, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                          IBV_QP_MAX_QP_RD_ATOMIC);
  }

  [[nodiscard]] ibv_mr* with_rights(int access) const {
    return VERBS(ibv_reg_mr)(domain, memory.begin(), memory.size(), access);
  }

  // These post `piece`.
  void send(unsigned flags, std::uint32_t times = 1, ibv_wr_opcode opcode = IBV_WR_SEND) {
    ibv_send_wr request{};
    request.wr_id = 1;
    request.sg_list = &piece;
    request.num_sge = 1;
    request.opcode = opcode;
    request.send_flags = flags;
    ibv_send_wr* refused = nullptr;
    for (; times > 0; --times) ASSERT_EQ(ibv_post_send(pair, &request, &refused), 0);
  }
  void receive(std::uint32_t times = 1) {
    ibv_recv_wr request{.wr_id = 2, .next = nullptr, .sg_list = &piece, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    for (; times > 0; --times) ASSERT_EQ(ibv_post_recv(pair, &request, &refused), 0);
  }

  [[nodiscard]] ibv_wc next_completion() const {
    ibv_wc completion{};
    EXPECT_TRUE(eventually([&] { return ibv_poll_cq(queue, 1, &completion) == 1; }));
    return completion;
  }

  Bytes memory{4_KiB};
  ibv_context* context;
  ibv_pd* domain;
  ibv_mr* region;
  ibv_sge piece{};
  ibv_cq* queue;
  ibv_qp* pair;
};

void expect_caught(const std::string& complaint, void (*violate)(Loop&), int completions = 63) {
  EXPECT_DEATH(
      {
        Loop loop(completions);
        violate(loop);
      },
      "strict verbs: .*" + complaint);
}

class StrictLayer : public Guest {
 protected:
  // The first listing loads every driver, which is too slow to repeat in each child.
  void SetUp() override {
    Guest::SetUp();
    if (!IsSkipped()) VERBS(ibv_free_device_list)(VERBS(ibv_get_device_list)(nullptr));
  }
};

TEST_F(StrictLayer, LetsCorrectUseThrough) {
  run_forked([] {
    Loop loop;
    const strict::Counts before = strict::counts();
    for (int round = 0; round < 3; ++round) {
      loop.receive(depth);
      loop.send(IBV_SEND_INLINE, depth - 1);
      loop.send(IBV_SEND_SIGNALED);
      std::uint64_t ids = 0;
      for (std::uint32_t count = 0; count <= depth; ++count) ids += loop.next_completion().wr_id;
      EXPECT_EQ(ids, 1 + 2 * depth);
    }
    const strict::Counts used = strict::counts() - before;
    EXPECT_EQ(used.work_requests, 3 * depth);
    EXPECT_EQ(used.signalled, 3);
    EXPECT_EQ(strict::live().to_string(),
              "1 contexts, 1 protection domains, 1 registrations, 1 completion queues, "
              "1 queue pairs");
  });
}

TEST_F(StrictLayer, MakesTheDescriptorReadableForAnInjectedEvent) {
  run_forked([] {
    const Loop loop;
    pollfd events{.fd = loop.context->async_fd, .events = POLLIN, .revents = 0};
    EXPECT_EQ(poll(&events, 1, 0), 0);
    EXPECT_EQ(strict::raise_event("rxe0", IBV_EVENT_CQ_ERR), 1);
    EXPECT_EQ(poll(&events, 1, 0), 1);
    ibv_async_event event{};
    ASSERT_EQ(VERBS(ibv_get_async_event)(loop.context, &event), 0);
    EXPECT_EQ(event.element.cq, loop.queue);
    EXPECT_EQ(poll(&events, 1, 0), 0);
  });
}

TEST_F(StrictLayer, CatchesOverfullQueues) {
  expect_caught("send queue of 4 is full", [](Loop& loop) {
    loop.receive(depth);
    loop.send(IBV_SEND_SIGNALED, depth + 1);
  });
  expect_caught("no signalled request", [](Loop& loop) {
    loop.receive(depth);
    loop.send(0, depth);
  });
  expect_caught("receive queue of 4 is full", [](Loop& loop) { loop.receive(depth + 1); });
  expect_caught(
      "could overrun",
      [](Loop& loop) {
        loop.receive(3);
        loop.send(0);
      },
      3);
  expect_caught("receiver-not-ready", [](Loop& loop) {
    loop.send(IBV_SEND_SIGNALED);
    std::ignore = loop.next_completion();
  });
}

TEST_F(StrictLayer, CatchesBadRequests) {
  expect_caught("posted inline, over the limit", [](Loop& loop) {
    loop.piece.length = most_inline + 1;
    loop.send(IBV_SEND_INLINE);
  });
  expect_caught("a read is posted inline",
                [](Loop& loop) { loop.send(IBV_SEND_INLINE, 1, IBV_WR_RDMA_READ); });
  expect_caught("no length", [](Loop& loop) {
    loop.piece.length = 0;
    loop.send(0);
  });
  expect_caught("is not registered", [](Loop& loop) {
    VERBS(ibv_dereg_mr)(loop.region);
    loop.send(0);
  });
  expect_caught("outside its registration", [](Loop& loop) {
    loop.piece.addr += loop.memory.size() - 7;
    loop.send(0);
  });
  expect_caught("without LOCAL_WRITE", [](Loop& loop) {
    loop.piece.lkey = loop.with_rights(0)->lkey;
    loop.receive();
  });
  expect_caught("remote write without local write",
                [](Loop& loop) { std::ignore = loop.with_rights(IBV_ACCESS_REMOTE_WRITE); });
  expect_caught("57 bytes of private data", [](Loop& loop) {
    rdma_cm_id id{};
    rdma_conn_param parameters{};
    parameters.private_data = loop.memory.begin();
    parameters.private_data_len = 57;
    MANAGER(rdma_connect)(&id, &parameters);
  });
}

TEST_F(StrictLayer, CatchesBadTeardown) {
  expect_caught("completion queue is destroyed before its queue pairs", [](Loop& loop) {
    VERBS(ibv_destroy_cq)(loop.queue);
  });
  expect_caught("protection domain is destroyed before", [](Loop& loop) {
    VERBS(ibv_dealloc_pd)(loop.domain);
  });
  expect_caught("closed with objects left", [](Loop& loop) {
    VERBS(ibv_close_device)(loop.context);
  });
  expect_caught("never acknowledged", [](Loop& loop) {
    strict::raise_event("rxe0", IBV_EVENT_QP_FATAL);
    ibv_async_event event{};
    VERBS(ibv_get_async_event)(loop.context, &event);
    VERBS(ibv_destroy_qp)(loop.pair);
  });
}

}  // namespace
}  // namespace headway::test
