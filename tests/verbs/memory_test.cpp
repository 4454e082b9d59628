// What moves with no copy, what is registered for it, and what an idle connection costs.
#include "verbs/strict/strict.hpp"
#include "verbs/transfer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

namespace headway::test {
namespace {

class Memory : public Verbs {};

// Pages straight from the system.
class Mapping {
 public:
  explicit Mapping(std::size_t size) : bytes_(map(nullptr, size, 0), size) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(bytes_.data(), bytes_.size()); }

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

  void protect() const { EXPECT_EQ(mprotect(bytes_.data(), bytes_.size(), PROT_READ), 0); }

  // Each of these puts other pages behind the same addresses.
  void map_again() const {
    EXPECT_EQ(munmap(bytes_.data(), bytes_.size()), 0);
    map(bytes_.data(), bytes_.size(), MAP_FIXED_NOREPLACE);
  }
  void move_in() const {
    const std::size_t size = bytes_.size();
    EXPECT_EQ(
        mremap(map(nullptr, size, 0), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, bytes_.data()),
        bytes_.data());
  }
  void discard() const { EXPECT_EQ(madvise(bytes_.data(), bytes_.size(), MADV_DONTNEED), 0); }

 private:
  static std::byte* map(void* at, std::size_t size, int flags) {
    void* const made =
        mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (made == MAP_FAILED) throw std::system_error(errno, std::system_category(), "mmap");
    return static_cast<std::byte*>(made);
  }

  std::span<std::byte> bytes_;
};

// The registrations that overlap `bytes`.
std::vector<strict::Registration> registrations_of(std::span<const std::byte> bytes) {
  std::vector<strict::Registration> found = strict::live_registrations();
  std::erase_if(found, [&](const strict::Registration& each) {
    return each.address >= bytes.data() + bytes.size() || each.address + each.size <= bytes.data();
  });
  return found;
}

std::uint64_t zero_copy_bytes(Peer peer) { return peer.statistics().zero_copy_bytes; }

TEST_F(Memory, RegionsAreZeroCopyAndRegisteredOnce) {
  constexpr std::size_t size = 8_KiB;
  Pair pair(near, far);
  const Bytes memory(large);
  const Region mine = pair.near.register_buffer(memory);
  const Region theirs = pair.far.allocate(large);
  const auto put_and_get = [&](std::size_t offset, std::size_t count, std::uint64_t seed) {
    const std::span part = memory.from(offset).first(count);
    fill(part, seed);
    pair.to_far.put(part, theirs.description(), offset).get();
    EXPECT_TRUE(holds(theirs.bytes().subspan(offset, count), seed));
    wipe(part);
    pair.to_far.get(part, theirs.description(), offset).get();
    EXPECT_TRUE(holds(part, seed));
  };
  put_and_get(0, size, 1);

  const strict::Counts before = strict::counts();
  const std::uint64_t served = pair.to_near.statistics().accesses_served;
  for (std::size_t round = 0; round < 10; ++round) put_and_get(round * 1001, size, round + 2);
  put_and_get(0, large, 20);
  EXPECT_EQ(zero_copy_bytes(pair.to_far), 2 * (11 * size + large));
  EXPECT_EQ((strict::counts() - before).registrations, 0U);
  EXPECT_EQ(pair.to_near.statistics().accesses_served, served);
  EXPECT_EQ(registrations_of(memory).size(), 1U);
  EXPECT_EQ(registrations_of(theirs.bytes()).size(), 1U);
}

TEST_F(Memory, ASendFromARegionRegistersOnlyItsReceive) {
  Pair pair(near, far);
  Transfer send(pair, Way::send, large);
  Region region = pair.near.register_buffer(send.source);
  ASSERT_TRUE(send.start().arrives());
  const strict::Counts before = strict::counts();
  wipe(send.sink);
  EXPECT_TRUE(send.start().arrives());
  EXPECT_EQ((strict::counts() - before).registrations, 1U);
  EXPECT_EQ(zero_copy_bytes(pair.to_far), 2 * large);
  region.deregister();
  EXPECT_EQ(registrations_of(send.source).size(), 0U);
}

TEST_F(Memory, OrdinaryMemoryIsRegisteredOnlyWhileItMoves) {
  Pair pair(near, far);
  for (const Way way : each_way) {
    SCOPED_TRACE(way);
    Transfer transfer(pair, way, large);
    const strict::Counts before = strict::counts();
    EXPECT_TRUE(transfer.start().arrives());
    EXPECT_GE((strict::counts() - before).registrations, 1U);
    transfer.region.deregister();
    EXPECT_EQ(registrations_of(transfer.source).size(), 0U);
    EXPECT_EQ(registrations_of(transfer.sink).size(), 0U);
  }
}

TEST_F(Memory, ZeroCopyBeginsAtItsSetting) {
  near.zero_copy_size = far.zero_copy_size = 128_KiB;
  Pair pair(near, far);
  for (const Way way : each_way) EXPECT_TRUE(Transfer(pair, way, 128_KiB - 1).start().arrives());
  EXPECT_EQ(zero_copy_bytes(pair.to_far), 0U);
  EXPECT_TRUE(zero_copy_works(pair, 128_KiB));
}

TEST_F(Memory, GetsAndPutsWorkWhileTheOwnerIsStopped) {
  pair(
      [](Side& side) {
        const RemoteRegion theirs = take(side.peer);
        side.other.stop();
        for (const std::size_t size : {std::size_t{17}, 4_KiB, 100_KiB, large}) {
          const Bytes out = pattern(size, size);
          const Bytes in(size);
          EXPECT_EQ(outcome(side.peer.put(out, theirs, 0)).error, success);
          EXPECT_EQ(outcome(side.peer.get(in, theirs, 0)).error, success);
          EXPECT_TRUE(holds(in, size));
        }
        EXPECT_EQ(outcome(side.peer.flush()).error, success);
        side.other.resume();
        side.sync();
      },
      [](Side& side) {
        const Region region = side.worker.allocate(large);
        give(side.peer, region);
        side.sync();
        EXPECT_TRUE(holds(region.bytes(), large));
      });
}

// A stale registration would send what the old pages held, or write where nobody looks.
TEST_F(Memory, NewPagesAtAnOldAddressCarryTheRightBytes) {
  constexpr std::size_t size = 256_KiB;
  Pair pair(near, far);
  const Mapping source(size);
  const Mapping sink(size);
  const Region remote = pair.far.allocate(size);
  std::uint64_t seed = 0;
  const auto move_each_way = [&] {
    const std::uint64_t before = zero_copy_bytes(pair.to_far);
    fill(source.bytes(), ++seed);
    const Request received = pair.to_near.receive(sink.bytes(), 1);
    pair.to_far.send(source.bytes(), 1).get();
    received.get();
    EXPECT_TRUE(holds(sink.bytes(), seed));

    fill(source.bytes(), ++seed);
    pair.to_far.put(source.bytes(), remote.description(), 0).get();
    pair.to_far.get(sink.bytes(), remote.description(), 0).get();
    EXPECT_TRUE(holds(sink.bytes(), seed));
    EXPECT_EQ(zero_copy_bytes(pair.to_far) - before, 3 * size);
  };
  move_each_way();
  for (const auto& [name, replace] : {std::pair("munmap", &Mapping::map_again),
                                      {"mremap", &Mapping::move_in},
                                      {"madvise", &Mapping::discard}}) {
    for (const Mapping* mapping : {&source, &sink}) {
      SCOPED_TRACE(testing::Message() << name << (mapping == &source ? " source" : " sink"));
      (mapping->*replace)();
      ASSERT_EQ(mapping->bytes().front(), std::byte{0});
      move_each_way();
    }
  }
}

TEST_F(Memory, ReadOnlyMemoryIsZeroCopy) {
  Pair pair(near, far);
  const Mapping constant(large);
  fill(constant.bytes(), 1);
  constant.protect();
  const Bytes sink(large);
  const Region target = pair.far.register_buffer(sink);
  const auto send_and_put = [&] {
    wipe(sink);
    const Request received = pair.to_near.receive(sink, 1);
    pair.to_far.send(constant.bytes(), 1).get();
    received.get();
    EXPECT_TRUE(holds(sink, 1));
    wipe(sink);
    pair.to_far.put(constant.bytes(), target.description(), 0).get();
    EXPECT_TRUE(holds(sink, 1));
  };
  send_and_put();

  const Region region = pair.near.register_read_only(constant.bytes());
  send_and_put();
  EXPECT_EQ(zero_copy_bytes(pair.to_far), 4 * large);
  wipe(sink);
  pair.to_near.get(sink, region.description(), 0).get();
  EXPECT_TRUE(holds(sink, 1));
  EXPECT_EQ(zero_copy_bytes(pair.to_near), large);
  EXPECT_EQ(outcome(pair.to_near.put(sink, RemoteRegion(region.key()), 0)).error,
            Errc::missing_right);
}

TEST_F(Memory, TheAdapterGetsNoRightThatTheRegionLacks) {
  constexpr unsigned remote =
      IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  Pair pair(near, far);
  const Bytes local(large);
  for (const Rights rights : {Rights::read, Rights::write}) {
    const Region region = pair.far.allocate(large, {.rights = rights});
    const bool reads = rights == Rights::read;
    (reads ? pair.to_far.get(local, region.description(), 0)
           : pair.to_far.put(local, region.description(), 0))
        .get();
    const std::vector found = registrations_of(region.bytes());
    ASSERT_EQ(found.size(), 1U);
    EXPECT_EQ(found[0].access & remote,
              unsigned{reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE});
  }
}

TEST_F(Memory, AnIdleConnectionTakesUnder32KiBOfThePools) {
  const std::size_t count = scaled(32U, 256U);
  Pair pair(near, far);
  pair.exchange(8);
  const std::size_t near_before = pair.near.statistics().pooled_bytes;
  const std::size_t far_before = pair.far.statistics().pooled_bytes;
  ASSERT_GT(near_before, 0U);
  const std::string at = listen(pair.far);
  for (std::size_t i = 0; i < count; ++i) {
    const Peer out = join(pair.near, at);
    exchange({out, admit(pair.far)}, 8);
  }
  EXPECT_LT((pair.near.statistics().pooled_bytes - near_before) / count, 32_KiB);
  EXPECT_LT((pair.far.statistics().pooled_bytes - far_before) / count, 32_KiB);
}

// A periodic tick shows in the sleeps, and spinning in the time. The allowance is for settling.
TEST_F(Memory, IdleWorkersAndABlockedWaitAreQuiet) {
  constexpr std::chrono::microseconds period = 1s;
  Pair pair(near, far);
  ASSERT_TRUE(zero_copy_works(pair));
  const Request never = pair.to_far.receive({}, 1);
  const Usage before = usage();
  EXPECT_FALSE(never.wait_for(period));
  const Usage after = usage();
  EXPECT_LE(after.sleeps - before.sleeps, 30);
  EXPECT_LT((after.processor_time - before.processor_time).count(), (period / 10).count());
}

TEST_F(Memory, AnUnattendedTransferFinishes) {
  Pair pair(near, far);
  for (const Way way : each_way) {
    const Inbox<Completion> ended;
    Transfer transfer(pair, way, 1_MiB);
    transfer.start().request.then(ended);
    EXPECT_EQ(ended.take().error, success);
    EXPECT_TRUE(transfer.arrives());
  }
}

}  // namespace
}  // namespace headway::test
