// Links that go down or lose packets, and peers that die. None of it is simulated.
#include "verbs/traffic.hpp"
#include "verbs/transfer.hpp"

#include <sys/utsname.h>

#include <deque>
#include <optional>

namespace headway::test {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::Eq;
using testing::HasSubstr;
using testing::StartsWith;

class Fault : public Guest {
 protected:
  // An adapter gives up after about half of this.
  void SetUp() override {
    Guest::SetUp();
    near.keep_alive = far.keep_alive = 3s;
  }

  void TearDown() override {
    if (!IsSkipped()) renew_rxe0();
  }

  // If the kernel's connection manager sends anything while veth0 is down, as it does when a
  // connection ends, Soft-RoCE breaks the manager's own queue pair for good. rxe1 is spared, since
  // it only loses its carrier.
  static void renew_rxe0() { Removal("rxe0").start(); }

  void fall_back_to_tcp() {
    near.transports = far.transports = {"verbs", "tcp"};
    near.connect_timeout = far.connect_timeout = 8s;
  }
};

class FaultMidway : public Fault, public testing::WithParamInterface<Way> {};
INSTANTIATE_TEST_SUITE_P(, FaultMidway, testing::ValuesIn(each_way),
                         testing::PrintToStringParamName());

// Operations of each kind that cannot end without the link, and how often each has ended.
class Stranded {
 public:
  explicit Stranded(Pair& pair) : pair_(&pair) {
    for (const Way way : each_way) transfers_.emplace_back(pair, way, large);
    pair.near.on_peer_lost([lost = lost_](Peer, const Error& cause) { lost(cause); });
  }

  void start() {
    const Peer peer = pair_->to_far;
    watch(peer.receive({}, 1));
    watch(peer.send({}, 2, {.synchronous = true}));
    watch(peer.atomic<std::uint64_t>(Atomic::add, transfers_.back().region.description(), 0, 1));
    for (Transfer& transfer : transfers_) watch(std::move(transfer.start().request));
  }

  // Closes the near worker, so that nothing can come later, and gives the cause.
  Error expect_each_to_fail_once(Errc code) {
    Error cause = lost_.take();
    EXPECT_EQ(cause.code(), code) << cause.what();
    EXPECT_STREQ(failure_of(pair_->to_far).what(), cause.what());
    for (const Inbox<Completion>& ended : ends_) EXPECT_EQ(ended.take().error, code);
    EXPECT_TRUE(outcome(transfers_.front().received).error);
    EXPECT_EQ(outcome(pair_->to_far.send({}, 1)).error, code);

    static_cast<void>(outcome(pair_->near.close()));
    EXPECT_EQ(lost_.size(), 0U);
    for (const Inbox<Completion>& ended : ends_) EXPECT_EQ(ended.size(), 0U);
    return cause;
  }

  Stranded(const Stranded&) = delete;
  Stranded& operator=(const Stranded&) = delete;
  // The watched operations borrow the buffers until they end.
  ~Stranded() { pair_->to_far.abort(); }

 private:
  void watch(Request request) { request.then(ends_.emplace_back()); }

  Pair* pair_;
  std::deque<Transfer> transfers_;
  std::vector<Inbox<Completion>> ends_;
  Inbox<Error> lost_;
};

TEST_F(Fault, AnIdleConnectionSurvivesAFlap) {
  utsname system{};
  ASSERT_EQ(uname(&system), 0);
  if (std::string_view(system.release).starts_with("6.12.")) {
    GTEST_SKIP() << "this kernel's rxe fails any queue pair's first send after a flap, "
                    "ib_send_lat's too";
  }
  Pair pair(near, far);
  ASSERT_TRUE(zero_copy_works(pair));
  const Request waiting = pair.to_near.receive({}, 1);
  {
    // Credits may still be on their way, and a connection that sends is not idle.
    std::this_thread::sleep_for(10 * moment);
    const LinkDown down;
    // Long enough for several keep-alive signs to fall due.
    EXPECT_FALSE(waiting.wait_for(near.keep_alive));
  }
  pair.to_far.send({}, 1).get();
  EXPECT_EQ(outcome(waiting).error, success);
  EXPECT_TRUE(zero_copy_works(pair));
}

TEST_F(Fault, APortThatIsDownFailsEachOperationOnce) {
  Pair pair(near, far);
  Stranded stranded(pair);
  std::this_thread::sleep_for(10 * moment);  // As above, so that this side fails first.
  const LinkDown down;
  stranded.start();
  EXPECT_THAT(stranded.expect_each_to_fail_once(Errc::device_failed).what(),
              AllOf(HasSubstr("rxe0"), HasSubstr("down")));
}

TEST_P(FaultMidway, APortThatGoesDownEndsATransferAndALaterConnectionWorks) {
  Pair pair(near, far);
  Transfer transfer(pair, GetParam(), 2 * lengthy);
  transfer.start_partly();
  {
    const LinkDown down;
    // Both ports are down, and whichever side notices second may hear it from the first.
    EXPECT_THAT(outcome(transfer.request).error,
                AnyOf(Eq(Errc::device_failed), Eq(Errc::peer_lost)));
    ASSERT_TRUE(eventually([&] { return pair.to_near.failure().has_value(); }));
    EXPECT_THAT((std::array{failure_of(pair.to_far).code(), failure_of(pair.to_near).code()}),
                Contains(Errc::device_failed));
  }
  EXPECT_EQ(outcome(transfer.received).error != success, GetParam() == Way::send);
  wipe(transfer.sink);
  renew_rxe0();
  exchange(link(pair.near, pair.far), large);
  EXPECT_TRUE(untouched(transfer.sink));
}

TEST_F(Fault, NewConnectionsTakeTcpOnlyWhileThePortIsDown) {
  fall_back_to_tcp();
  Pair used(near, far);
  Worker fresh(near);
  std::optional<LinkDown> down(std::in_place);
  std::vector<Link> detours;
  for (Worker* client : {&used.near, &fresh}) {
    detours.push_back(link(*client, used.far, "tcp"));
    EXPECT_THAT(detours.back().out.statistics().refused_transports,
                Contains(AllOf(StartsWith("verbs: "), HasSubstr("is down"))));
    exchange(detours.back(), large);
  }
  down.reset();
  // Linux 6.12 breaks that queue pair whenever the link goes down.
  if (rdma_tool("resource show qp link rxe0/1").find("GSI state ERR") != std::string::npos) {
    renew_rxe0();
  }
  for (Worker* client : {&used.near, &fresh}) exchange(link(*client, used.far), large);
  for (const Link& detour : detours) exchange(detour, 8);
}

TEST_F(Fault, TotalLossFailsEachOperationOnceAndSparesOtherPeers) {
  Pair pair(near, far);
  // Traffic within one device never reaches the link.
  Worker neighbour(near);
  const Link spared = link(pair.far, neighbour);
  Worker local(far);
  const Link unharmed = link(local, pair.far);
  Stranded stranded(pair);
  std::this_thread::sleep_for(10 * moment);  // So that this side fails first.
  {
    const PacketLoss loss(100);
    stranded.start();
    exchange(unharmed, large);
    EXPECT_THAT(stranded.expect_each_to_fail_once(Errc::peer_lost).what(), ContainsRegex("retr"));
    exchange(unharmed, large);
  }
  // This one crosses the link, but was idle.
  exchange(spared, large);
  exchange(link(neighbour, pair.far), large);
}

TEST_F(Fault, ANewConnectionTakesTcpUnderTotalLoss) {
  fall_back_to_tcp();
  Worker client(near);
  Worker server(far);
  {
    const PacketLoss loss(100);
    const Link detour = link(client, server, "tcp");
    EXPECT_THAT(detour.out.statistics().refused_transports, Contains(StartsWith("verbs: ")));
    exchange(detour, large);
  }
  exchange(link(client, server), large);
}

TEST_F(Fault, SomeLossChangesNoByte) {
  Pair pair(near, far);
  std::deque<Transfer> transfers;
  for (int round = 0; round < scaled(1, 5); ++round) {
    for (const Way way : each_way) {
      for (const std::size_t size : {std::size_t{8}, std::size_t{300}, 20_KiB, 100_KiB, large}) {
        transfers.emplace_back(pair, way, size);
      }
    }
  }
  ASSERT_TRUE(zero_copy_works(pair));
  const strict::Counts before = strict::counts();
  const PacketLoss loss(scaled(2, 5));
  for (Transfer& transfer : transfers) transfer.start();
  for (const Transfer& transfer : transfers) EXPECT_TRUE(transfer.arrives());
  EXPECT_GT(PacketLoss::dropped(), 0);
  // Not all of it need finish so: a lane that runs out of retries leaves the rest to be copied.
  EXPECT_GT((strict::counts() - before).writes, 0);
}

// The adapter would go on retrying for half a minute.
TEST_F(Fault, TeardownDoesNotWaitForADeadLink) {
  near.keep_alive = far.keep_alive = 1h;
  near.close_timeout = far.close_timeout = 100ms;
  near.log_level = far.log_level = LogLevel::error;
  for (const bool port_down : {false, true}) {
    std::optional<Pair> pair(std::in_place, near, far);
    std::deque<Transfer> transfers;
    for (const Way way : each_way) transfers.emplace_back(*pair, way, large);
    std::optional<LinkDown> down;
    std::optional<PacketLoss> loss;
    if (port_down) {
      down.emplace();
    } else {
      loss.emplace(100);
    }
    for (Transfer& transfer : transfers) transfer.start();
    pair.reset();
    for (const Transfer& transfer : transfers) {
      EXPECT_TRUE(transfer.request.test() && transfer.received.test()) << transfer.way;
      EXPECT_TRUE(transfer.request.wait().error) << transfer.way;
    }
  }
}

}  // namespace
}  // namespace headway::test
