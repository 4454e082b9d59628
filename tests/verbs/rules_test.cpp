// How the transport uses an adapter. The strict layer counts, and ends the process if a send ever
// meets receiver-not-ready.
#include "verbs/traffic.hpp"

namespace headway::test {
namespace {

class Rules : public Verbs {
 protected:
  void SetUp() override {
    Verbs::SetUp();
    near.keep_alive = far.keep_alive = 4 * patience;  // Its frames would be counted.
  }
};

void ping_pong(const Pair& workers, std::uint64_t rounds) {
  for (std::uint64_t round = 0; round < rounds; ++round) {
    send_word(workers.to_far, round, 1);
    ASSERT_EQ(receive_word(workers.to_near, 1), round);
    send_word(workers.to_near, round, 2);
    ASSERT_EQ(receive_word(workers.to_far, 2), round);
  }
}

TEST_F(Rules, ASmallMessageIsOneInlineRequestAndFewAreSignalled) {
  const Pair workers(near, far);
  ping_pong(workers, 10);
  const auto rounds = scaled<std::uint64_t>(300, 3000);
  const strict::Counts before = strict::counts();
  ping_pong(workers, rounds);
  const strict::Counts used = strict::counts() - before;
  EXPECT_GE(used.work_requests, 2 * rounds);
  // Each side gives back eager budget once in some 500 messages.
  EXPECT_LE(used.work_requests, 2 * (rounds + rounds / 400));
  EXPECT_EQ(used.inlined, used.work_requests);
  EXPECT_LE(used.signalled, used.work_requests / 8);
  EXPECT_EQ(used.registrations, 0);
}

TEST_F(Rules, ALargeMessageIsWrittenAndItsRegistrationsEndWithIt) {
  const Pair workers(near, far);
  const strict::Counts before = strict::counts();
  workers.exchange(4 * large);
  const strict::Counts used = strict::counts() - before;
  EXPECT_EQ(used.writes, 2);
  EXPECT_EQ(used.remote_registrations, 2) << "only the receivers' buffers need remote rights";
  EXPECT_LT(used.sends, 32);
  for (const strict::Registration& left : strict::live_registrations()) {
    EXPECT_EQ(left.access & ~unsigned{IBV_ACCESS_LOCAL_WRITE}, 0);
  }
}

TEST_F(Rules, SendsThatHadToWaitArePostedInChains) {
  constexpr std::size_t messages = 256;
  const Bytes buffer = pattern(4_KiB, 1);
  pair(
      [&](Side& side) {
        side.other.stop();
        std::vector<Request> sends(messages);
        for (Request& send : sends) send = side.peer.send(buffer, 1);
        const strict::Counts before = strict::counts();
        side.other.resume();
        for (const Request& send : sends) send.get();
        side.sync();
        const strict::Counts used = strict::counts() - before;
        EXPECT_GT(used.work_requests, messages / 4) << "too few had to wait";
        EXPECT_LE(used.post_calls, used.work_requests / 2);
      },
      [&](Side& side) {
        for (std::size_t index = 0; index < messages; ++index) side.peer.receive(buffer, 1).get();
        side.sync();
      });
}

TEST_F(Rules, AFloodEachWayAlwaysFindsReceivesAndPoolsHaveNoRemoteRights) {
  const strict::Counts before = strict::counts();
  const Pair workers(near, far);
  flood({{workers.to_far, workers.to_near}}, scaled<std::size_t>(1000, 10'000));
  const strict::Counts used = strict::counts() - before;
  EXPECT_GT(used.registrations, 0);
  EXPECT_EQ(used.remote_registrations, 0);
}

// A stopped receiver posts nothing, so all that the credits allow must fit at once.
TEST_F(Rules, ManySendersAlwaysFindReceivesInAStoppedWorkersSharedQueue) {
  const auto senders = scaled<std::size_t>(12, 48);
  constexpr std::uint64_t messages = 100;
  pair(
      [&](Side& side) {
        const std::string at = side.other.hear();
        std::vector<Peer> peers(senders);
        for (Peer& peer : peers) peer = join(side.worker, at);
        side.other.meet();
        side.other.stop();
        const strict::Counts before = strict::counts();
        const Bytes out = pattern(3_KiB, 1);
        std::vector<Request> sends;
        for (std::uint64_t index = 0; index < messages; ++index) {
          for (const Peer peer : peers) sends.push_back(peer.send(out, index));
        }
        EXPECT_GE((strict::counts() - before).sends, senders);
        side.other.resume();
        for (const Request& send : sends) send.get();
        side.other.meet();
      },
      [&](Side& side) {
        side.other.tell(listen(side.worker));
        std::vector<Peer> peers(senders);
        for (Peer& peer : peers) peer = admit(side.worker);
        side.other.meet();
        const Bytes in(3_KiB);
        for (std::uint64_t index = 0; index < messages; ++index) {
          for (const Peer peer : peers) {
            ASSERT_EQ(peer.receive(in, 0, {.mask = any_tag}).get().tag, index);
          }
        }
        EXPECT_EQ(strict::live().shared_queues, 1);
        EXPECT_EQ(strict::live().completion_queues, 1);
        EXPECT_EQ(strict::counts().receives, 0);
        side.other.meet();
      });
}

}  // namespace
}  // namespace headway::test
