// Buffer pools, and the pins that they and regions keep on devices.
#include <gtest/gtest.h>

#include <bit>
#include <cstring>
#include <deque>
#include <optional>
#include <random>
#include <vector>

#include "base/fifo.hpp"
#include "engine/lease.hpp"
#include "memory/buffer_pool.hpp"
#include "memory/region_table.hpp"
#include "support/waiting.hpp"
#include "worker/engine_api/configuration.hpp"
#include "worker/home.hpp"

namespace headway::memory {
namespace {

class CountingDevice final : public Device {
 public:
  std::unique_ptr<Pin> pin(std::span<const base::MutableBytes> memory, Rights rights) override {
    last_memory.assign(memory.begin(), memory.end());
    last_rights = rights;
    return std::make_unique<Counted>(pins);
  }

  int pins = 0;
  std::vector<base::MutableBytes> last_memory;
  Rights last_rights = Rights::all;

 private:
  struct Counted final : Pin {
    explicit Counted(int& total) : count(++total) {}
    ~Counted() override { --count; }

    int& count;
  };
};

class Pools : public testing::Test {
 protected:
  ~Pools() override {
    held([this] { pool.reset(); });
    home.give_back();
  }

  template <class Action>
  std::invoke_result_t<Action> held(Action action) {
    const engine::Hold hold(home.context);
    return action();
  }

  const engine::Lease lease{*worker::shared_engine(), engine::Engine::Need::worker};
  detail::Home& home = detail::Home::take(*worker::shared_engine());
  CountingDevice device;
  std::optional<BufferPool> pool{home.context};
};

TEST_F(Pools, LendAlignedBuffersThatDoNotOverlap) {
  const engine::Hold hold(home.context);
  EXPECT_EQ(pool->bytes(), 0U);
  const std::vector<std::size_t> sizes{0,
                                       BufferPool::control_size,
                                       BufferPool::control_size + 1,
                                       BufferPool::small_payload_size,
                                       BufferPool::large_payload_size,
                                       BufferPool::stream_size};
  std::mt19937 random(1);
  std::vector<std::pair<Buffer, std::vector<std::byte>>> lent(40);
  for (int round = 0; round < 400; ++round) {
    auto& [buffer, contents] = lent[random() % lent.size()];
    ASSERT_TRUE(contents.empty() ||
                std::memcmp(buffer.data(), contents.data(), contents.size()) == 0);
    contents.assign(sizes[random() % sizes.size()], static_cast<std::byte>(round));
    buffer = pool->take(contents.size());
    ASSERT_EQ(std::bit_cast<std::uintptr_t>(buffer.data()) % 64, 0U);
    base::copy(buffer.data(), contents);
  }
}

TEST_F(Pools, GrowByPinnedChunksAndShrinkToThoseInUse) {
  std::vector<Buffer> lent;
  std::size_t chunk = 0;
  held([&] {
    for (int pins = 0; pins < 5; pins = device.pins) {
      const Buffer& buffer = lent.emplace_back(pool->take(BufferPool::small_payload_size));
      EXPECT_EQ(device.pins, pins) << "nothing is pinned before a device needs it";
      EXPECT_EQ(&buffer.pin(device), &buffer.pin(device));
    }
    chunk = device.last_memory.at(0).size();
    EXPECT_EQ(device.last_rights, Rights::none);
    EXPECT_EQ(pool->bytes(), 5 * chunk);
    EXPECT_GT(lent.size(), 5U);
    lent.erase(lent.begin() + 1, lent.end() - 1);
  });
  EXPECT_TRUE(test::eventually([&] { return held([&] { return pool->bytes() == 2 * chunk; }); }));
  held([&] { lent.clear(); });
  EXPECT_TRUE(test::eventually([&] { return held([&] { return pool->bytes() == chunk; }); }));
  EXPECT_EQ(held([&] { return device.pins; }), 1);
}

TEST_F(Pools, LeaveALentBufferUsableButUnpinned) {
  const engine::Hold hold(home.context);
  const Buffer buffer = pool->take(8);
  static_cast<void>(buffer.pin(device));
  base::store(buffer.data(), std::uint64_t{7});
  pool.reset();
  EXPECT_EQ(device.pins, 0);
  EXPECT_EQ(base::load<std::uint64_t>(buffer.data()), 7U);
}

TEST(Regions, ArePinnedOnceOnEachDeviceThatNeedsThemUntilTheyClose) {
  std::array<std::byte, 24> memory{};
  std::array<CountingDevice, 2> devices;
  Region region({std::span(memory).first(8), std::span(memory).last(8)}, Rights::read);
  RegionTable table;
  table.insert(region, std::nullopt);
  for (CountingDevice& device : devices) {
    EXPECT_EQ(device.pins, 0);
    EXPECT_EQ(&region.pin(device), &region.pin(device));
    EXPECT_EQ(device.pins, 1);
    EXPECT_EQ(device.last_memory.size(), 2U);
    EXPECT_EQ(device.last_rights, Rights::read);
  }
  table.erase(region);
  EXPECT_EQ(devices[0].pins + devices[1].pins, 0);
}

TEST(Fifo, KeepsItsOrderAsItWrapsAndGrows) {
  std::mt19937 random(1);
  base::Fifo<int> fifo;
  std::deque<int> model;
  for (int next = 0; next < 5000; ++next) {
    if (!model.empty() && random() % 9 < 4) {
      ASSERT_EQ(fifo.front(), model.front());
      fifo.pop_front();
      model.pop_front();
    } else {
      fifo.make_room(1);
      fifo.push_back(model.emplace_back(next));
      ASSERT_EQ(fifo[fifo.size() - 1], next);
    }
    ASSERT_EQ(fifo.size(), model.size());
  }
}

}  // namespace
}  // namespace headway::memory
