// Devices that are deleted, and come back. The deletion waits for whoever holds the device open.
#include "verbs/transfer.hpp"

#include <deque>
#include <optional>

namespace headway::test {
namespace {

using testing::HasSubstr;

class DeviceRemoval : public Guest {};
class DeviceRemovalOnSiw : public Siw {};

TEST_F(DeviceRemoval, FailsItsConnectionsAndTheSameWorkerUsesItsSuccessor) {
  Removal removal("rxe0");
  Pair pair(near, far);
  Transfer get(pair, Way::get, large);
  const Region kept = pair.near.register_buffer(get.sink);
  fetch_keys(pair.to_near, kept.description());
  ASSERT_TRUE(get.start().arrives());
  const Request here = pair.to_far.receive({}, 1);
  const Request there = pair.to_near.receive({}, 1);

  removal.start();
  ASSERT_TRUE(removal.finishes());
  EXPECT_EQ(outcome(here).error, Errc::device_failed);
  EXPECT_THAT(failure_of(pair.to_far).what(), HasSubstr("rxe0"));
  EXPECT_EQ(outcome(there).error, Errc::peer_lost);
  EXPECT_FALSE(verbs_info(near).available);
  EXPECT_EQ(outcome(pair.near.connect(listen(pair.far)).connected()).error, Errc::no_transport);

  removal.restore();
  const Link again = link(pair.near, pair.far);
  exchange(again, large);
  // A region outlives the device that it was registered with.
  const Bytes copy(large);
  const std::uint64_t before = again.back.statistics().zero_copy_bytes;
  again.back.get(copy, kept.description(), 0).get();
  EXPECT_TRUE(holds(copy, get.seed));
  EXPECT_EQ(again.back.statistics().zero_copy_bytes - before, large);
}

TEST_F(DeviceRemoval, AtTheListenerEndsATransferInMidFlight) {
  Removal removal("rxe1");
  Pair pair(near, far);
  Transfer transfer(pair, Way::send, 2 * lengthy);
  transfer.start_partly();
  removal.start();
  EXPECT_EQ(outcome(transfer.received).error, Errc::device_failed);
  wipe(transfer.sink);
  EXPECT_EQ(outcome(transfer.request).error, Errc::peer_lost);
  ASSERT_TRUE(removal.finishes());

  removal.restore();
  exchange(link(pair.near, pair.far), large);
  EXPECT_TRUE(untouched(transfer.sink));
}

TEST_F(DeviceRemoval, IsNotBlockedByAWorkerWithManualProgress) {
  Removal removal("rxe0");
  Pair pair(near, far);
  ASSERT_TRUE(zero_copy_works(pair));
  const Request waiting = pair.to_far.receive({}, 1);
  pair.near.set_progress(Progress::manual);
  pair.far.set_progress(Progress::manual);
  removal.start();
  ASSERT_TRUE(removal.finishes());
  EXPECT_EQ(outcome(waiting).error, Errc::device_failed);
}

// The connection manager's library opens every device, used or not.
TEST_F(DeviceRemoval, IsNotBlockedByWorkersOfAnotherDeviceAndDoesNotDisturbThem) {
  Removal removal("rxe0");
  Pair pair(far, far);
  ASSERT_TRUE(zero_copy_works(pair));
  removal.start();
  ASSERT_TRUE(removal.finishes());
  EXPECT_TRUE(zero_copy_works(pair));

  removal.restore();
  Worker newcomer(near);
  exchange(link(newcomer, pair.far), large);
}

TEST_F(DeviceRemoval, OfEveryDeviceLeavesTcp) {
  std::deque<Removal> removals;
  for (const char* device : {"rxe0", "rxe1", "siw0"}) {
    if (has_device(device)) removals.emplace_back(device);
  }
  near.transports = far.transports = {"verbs", "tcp"};
  Pair pair(near, far);
  ASSERT_TRUE(zero_copy_works(pair));
  for (Removal& removal : removals) removal.start();
  for (const Removal& removal : removals) ASSERT_TRUE(removal.finishes());
  EXPECT_TRUE(outcome(pair.to_far.receive({}, 1)).error);
  EXPECT_THAT(verbs_info({}).reason, HasSubstr("no RDMA device"));
  exchange(link(pair.near, pair.far, "tcp"), large);

  for (Removal& removal : removals) removal.restore();
  exchange(link(pair.near, pair.far), large);
}

TEST_F(DeviceRemoval, IsNotBlockedOnceTheWorkersHaveGone) {
  Removal removal("rxe0");
  std::optional<Pair> pair(std::in_place, near, far);
  // What may outlive a worker must not hold the device either.
  Transfer put(*pair, Way::put, large);
  const Region kept = pair->near.register_buffer(put.source);
  ASSERT_TRUE(put.start().arrives());
  pair.reset();
  removal.start();
  ASSERT_TRUE(removal.finishes());

  removal.restore();
  pair.emplace(near, far);
  EXPECT_TRUE(zero_copy_works(*pair));
}

TEST_F(DeviceRemoval, IsNotBlockedByAProcessThatOnlyAskedForInfo) {
  Removal removal("rxe0");
  ASSERT_TRUE(verbs_info(near).available);
  removal.start();
  ASSERT_TRUE(removal.finishes());
  removal.restore();
  EXPECT_TRUE(verbs_info(near).available);
}

TEST_F(DeviceRemoval, AndTeardownDoNotWaitForEachOther) {
  Removal removal("rxe0");
  near.log_level = far.log_level = LogLevel::error;
  std::optional<Pair> pair(std::in_place, near, far);
  Transfer transfer(*pair, Way::put, lengthy);
  transfer.start_partly();
  removal.start();
  pair.reset();
  EXPECT_TRUE(transfer.request.test());
  EXPECT_TRUE(removal.finishes());
}

TEST_F(DeviceRemovalOnSiw, FailsItsConnectionsAndTheSameWorkerUsesItsSuccessor) {
  Removal removal("siw0");
  Pair pair(near, far);
  ASSERT_TRUE(zero_copy_works(pair));
  const Request waiting = pair.to_far.receive({}, 1);
  removal.start();
  ASSERT_TRUE(removal.finishes());
  // Both ends are on this device, so either may hear of it from the other.
  EXPECT_THAT(outcome(waiting).error,
              testing::AnyOf(testing::Eq(Errc::device_failed), testing::Eq(Errc::peer_lost)));
  removal.restore();
  exchange(link(pair.near, pair.far), large);
}

}  // namespace
}  // namespace headway::test
