// Adapters that have less than the software devices do.
#include "verbs/traffic.hpp"

namespace headway::test {
namespace {

using testing::HasSubstr;

constexpr int small_queue = 1023;
constexpr std::size_t many = 40;  // More connections than that can serve.

class Limits : public Verbs {
 protected:
  // Returns what it took.
  strict::Counts all_traffic() const {
    const strict::Counts before = strict::counts();
    {
      Pair workers(near, far);
      flood({{workers.to_far, workers.to_near}}, scaled<std::size_t>(300, 3000));
      workers.exchange(large);
      put_and_get(workers.to_far, workers.far, 2_KiB);
      put_and_get(workers.to_near, workers.near, large);
    }
    EXPECT_TRUE(nothing_is_left());
    return strict::counts() - before;
  }

  void expect_admission() const {
    Worker from(or_tcp(near));
    Worker to(or_tcp(far));
    const std::string at = listen(to);
    std::vector<Link> admitted;
    Link last = link_anyhow(from, to, at);
    for (; last.out.transport() == "verbs"; last = link_anyhow(from, to, at)) {
      admitted.push_back(last);
      ASSERT_LT(admitted.size(), many) << "no connection was refused";
    }
    ASSERT_FALSE(admitted.empty()) << refusals(last);
    EXPECT_THAT(refusals(last), HasSubstr("completion queue"));
    flood(admitted, 100);
    exchange(admitted.back(), large);  // There may be no room for a lane.

    for (const Link& made : admitted) made.out.close().get();
    ASSERT_TRUE(eventually([] { return strict::live().queue_pairs == 0; }));
    for (std::size_t again = 0; again < admitted.size(); ++again) {
      const Link made = link_anyhow(from, to, at);
      ASSERT_EQ(made.out.transport(), "verbs") << refusals(made);
    }
  }
};

TEST_F(Limits, WithoutASharedReceiveQueue) {
  const strict::Altered machine({.no_shared_queues = true});
  const strict::Counts used = all_traffic();
  EXPECT_EQ(used.shared_receives, 0);
  EXPECT_GT(used.receives, 0);
}

TEST_F(Limits, WithASharedReceiveQueueAtOneSideOnly) {
  if (near_device() == far_device()) GTEST_SKIP() << "this needs two devices";
  const strict::Altered machine({.device = near_device(), .no_shared_queues = true});
  const strict::Counts used = all_traffic();
  EXPECT_GT(used.shared_receives, 0);
  EXPECT_GT(used.receives, 0);
}

TEST_F(Limits, WithoutInlineData) {
  const strict::Altered machine({.max_inline = 0});
  EXPECT_EQ(all_traffic().inlined, 0);
}

TEST_F(Limits, WithLittleInlineDataShortMessagesAndOneReadAtATime) {
  const strict::Altered machine(
      {.max_inline = 100, .max_message = std::uint32_t{64_KiB}, .max_read_depth = 1});
  const strict::Counts used = all_traffic();
  EXPECT_GT(used.inlined, 0);
  EXPECT_GE(used.reads, large / 64_KiB);
}

// Receives that a closing connection had taken must come back even so.
TEST_F(Limits, WhenDestroyingAQueuePairDropsItsCompletions) {
  const strict::Altered machine({.purges_completions = true});
  Worker from(near);
  Worker to(far);
  const std::string at = listen(to);
  const Bytes out = pattern(4_KiB, 1);
  for (int round = 0; round < 8; ++round) {
    const Link made = link_anyhow(from, to, at);
    std::vector<Request> sends(64);
    for (Request& send : sends) send = made.out.send(out, 1);
    made.back.abort();
    made.out.abort();
  }
  ASSERT_TRUE(eventually([] { return strict::live().queue_pairs == 0; }));
  flood({link_anyhow(from, to, at)}, 300);
}

TEST_F(Limits, ASmallCompletionQueueRefusesConnectionsUntilOthersClose) {
  const strict::Altered machine({.max_cqe = small_queue});
  expect_admission();
}

TEST_F(Limits, SoDoesOneWithoutASharedReceiveQueue) {
  const strict::Altered machine({.no_shared_queues = true, .max_cqe = small_queue});
  expect_admission();
}

// The first two connections borrow nearly all the receives that so small a queue can lend.
TEST_F(Limits, ABusyPeerGetsTheReceivesThatOthersBorrowed) {
  const strict::Altered machine({.max_cqe = small_queue});
  constexpr std::size_t connections = 5;
  constexpr std::size_t burst = 200;
  const Bytes buffer = pattern(3_KiB, 1);
  const auto start_burst = [&](Peer peer) {
    std::vector<Request> sends(burst);
    for (Request& send : sends) send = peer.send(buffer, 1);
    return sends;
  };
  pair(
      [&](Side& side) {
        const std::string at = side.other.hear();
        Peer peer;
        for (std::size_t index = 0; index < connections; ++index) {
          peer = join(side.worker, at);
          for (const Request& send : start_burst(peer)) send.get();
          side.other.meet();
        }
        // What can be posted to a stopped receiver shows the credits.
        side.other.stop();
        const strict::Counts before = strict::counts();
        const std::vector<Request> sends = start_burst(peer);
        EXPECT_TRUE(eventually([&] { return (strict::counts() - before).sends >= 16; }));
        side.other.resume();
        side.other.meet();
      },
      [&](Side& side) {
        side.other.tell(listen(side.worker));
        for (std::size_t index = 0; index <= connections; ++index) {
          for (std::size_t count = 0; count < burst; ++count) side.worker.receive(buffer, 1).get();
          side.other.meet();
        }
      });
}

TEST_F(Limits, BusyPeersTakeCreditsFromEachOtherAndLoseNothing) {
  const strict::Altered machine({.max_cqe = small_queue});
  Worker from(near);
  Worker to(far);
  const std::string at = listen(to);
  std::vector<Link> links(5);
  for (Link& made : links) made = link_anyhow(from, to, at);
  for (const Link& made : links) flood({made}, 200);
  flood(links, scaled<std::size_t>(200, 2000));
}

// Has the first completion queue made at a thirty-second of the size that was wanted.
const strict::CallFault short_of_memory{.name = "ibv_create_cq", .times = 5, .error = ENOMEM};

TEST_F(Limits, ACompletionQueueThatBeganSmallGrows) {
  const strict::FailingCall failing(short_of_memory);
  const strict::Counts before = strict::counts();
  Worker from(near);
  Worker to(far);
  const std::string at = listen(to);
  std::vector<Link> links;
  while ((strict::counts() - before).resizes == 0) {
    ASSERT_LT(links.size(), many) << "it never grew";
    links.push_back(link_anyhow(from, to, at));
  }
  flood(links, 100);
}

TEST_F(Limits, OneThatCannotGrowRefusesConnectionsUntilOthersClose) {
  const strict::Altered machine({.no_resize = true});
  const strict::FailingCall failing(short_of_memory);
  expect_admission();
}

}  // namespace
}  // namespace headway::test
