// iWARP, whose connections, reads and keys differ from those of InfiniBand and RoCE.
#include "verbs/transfer.hpp"

#include <deque>

namespace headway::test {
namespace {

TEST_F(Siw, IsListedAsIwarp) {
  EXPECT_THAT(verbs_info(near).devices, testing::ElementsAre("siw0:1 iWARP dummy0 192.0.2.129"));
}

// On iWARP the side that connected must send first, whichever has something to say.
TEST_F(Siw, EitherSideMaySpeakFirst) {
  Worker client(near);
  Worker server(far);
  server.on_peer_arrived([](Peer peer) { peer.send({}, 1).detach(); });
  const Peer peer = client.connect(listen(server));
  EXPECT_EQ(outcome(peer.receive({}, 1)).error, success);
  EXPECT_EQ(peer.statistics().device, "siw0:1");
}

TEST_F(Siw, LargeMessagesPutsAndGetsAreZeroCopyInBothDirections) {
  Pair pair(near, far);
  EXPECT_TRUE(zero_copy_works(pair, scaled(2_MiB, 32_MiB) + 1));
  std::swap(pair.near, pair.far);
  std::swap(pair.to_far, pair.to_near);
  EXPECT_TRUE(zero_copy_works(pair));
}

TEST_F(Siw, TransfersOfEachSizeRunTogether) {
  Pair pair(near, far);
  std::deque<Transfer> transfers;
  for (const std::size_t size : {std::size_t{8}, std::size_t{300}, 20_KiB, 100_KiB, large}) {
    for (const Way way : each_way) transfers.emplace_back(pair, way, size);
  }
  for (Transfer& transfer : transfers) transfer.start();
  for (const Transfer& transfer : transfers) EXPECT_TRUE(transfer.arrives());
}

// siw lends pages to TCP, so a buffer of the pools that is used again too soon changes data that is
// still on its way.
TEST_F(Siw, AStreamOfCopiedMessagesSurvivesASlowNetwork) {
  Pair pair(near, far);
  std::deque<Transfer> transfers;
  for (std::size_t i = 0; i < scaled(24U, 200U); ++i) {
    transfers.emplace_back(pair, Way::send, 64_KiB + i * 37'001 % 136_KiB);
  }
  const LoopbackDelay delay(20ms);
  for (Transfer& transfer : transfers) transfer.start();
  for (const Transfer& transfer : transfers) EXPECT_TRUE(transfer.arrives());
  EXPECT_EQ(pair.to_far.statistics().zero_copy_bytes, 0U);
}

// A write completes there once it has left, which proves nothing about the target.
TEST_F(Siw, APutHasLandedWhenItCompletes) {
  Pair pair(near, far);
  for (int round = 0; round < scaled(5, 50); ++round) {
    Transfer put(pair, Way::put, large);
    put.start().request.get();
    EXPECT_EQ(peek(*(put.sink.end() - 1)), *(put.source.end() - 1));
    EXPECT_TRUE(put.arrives());
  }
}

TEST_F(Siw, APutToARegionThatHasGoneFailsAlone) {
  Pair pair(near, far);
  Transfer put(pair, Way::put, large);
  ASSERT_TRUE(put.start().arrives());
  const RemoteRegion stale = put.region.description();
  put.region.deregister();
  wipe(put.sink);
  EXPECT_EQ(outcome(pair.to_far.put(put.source, stale, 0)).error, Errc::bad_key);
  EXPECT_TRUE(zero_copy_works(pair));
  EXPECT_TRUE(untouched(put.sink));
}

}  // namespace
}  // namespace headway::test
