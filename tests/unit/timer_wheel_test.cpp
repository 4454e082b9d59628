// The wheel reads no clock, so these tests make up the time.
#include "engine/timer_wheel.hpp"

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>
#include <vector>

#include "engine/linger.hpp"

namespace headway::engine {
namespace {

using namespace std::chrono_literals;

struct Item : base::ListNode<> {
  [[nodiscard]] base::Time due() const { return time; }
  base::Time time;
};
using Wheel = TimerWheel<Item, void>;

TEST(TimerWheel, AgreesWithASortedListAtEveryScale) {
  std::mt19937_64 random(1);
  const auto some_time = [&] { return base::Duration(random() >> (14 + random() % 50)); };
  const auto wheel = std::make_unique<Wheel>();
  std::vector<Item> items(200);
  std::multimap<base::Time, Item*> model;
  base::Time now(1h);
  std::size_t fired = 0;
  for (int step = 0; step < 50'000; ++step) {
    Item& item = items[random() % items.size()];
    if (item.linked()) {
      std::erase_if(model, [&](const auto& entry) { return entry.second == &item; });
      step % 2 == 0 ? Wheel::erase(item) : wheel->erase_exactly(item);
    } else {
      item.time = now + some_time();
      model.emplace(item.time, &item);
      wheel->insert(item);
    }
    ASSERT_LE(wheel->earliest(), model.empty() ? base::never : model.begin()->first);
    if (step % 7 != 0) continue;
    now += some_time() / 16;
    while (const Item* const due = wheel->pop_due(now)) {
      ASSERT_EQ(due, model.begin()->second);
      ASSERT_LE(due->time, now);
      model.erase(model.begin());
      ++fired;
    }
    ASSERT_TRUE(model.empty() || model.begin()->first > now);
    ASSERT_GT(wheel->earliest(), now) << "the engine would spin";
  }
  EXPECT_GT(fired, 10'000U);
}

TEST(TimerWheel, NeverGivesOneANanosecondEarly) {
  const auto wheel = std::make_unique<Wheel>();
  Item item;
  item.time = base::Time(1h + 123ns);
  wheel->insert(item);
  EXPECT_EQ(wheel->earliest(), item.time);
  EXPECT_EQ(wheel->pop_due(item.time - 1ns), nullptr);
  EXPECT_EQ(wheel->pop_due(item.time), &item);
  EXPECT_EQ(wheel->earliest(), base::never);
}

TEST(TimerWheel, OneThatIsOverdueComesAtOnce) {
  const auto wheel = std::make_unique<Wheel>();
  EXPECT_EQ(wheel->pop_due(base::Time(1h)), nullptr);
  Item item;
  item.time = base::Time(1s);
  wheel->insert(item);
  EXPECT_EQ(wheel->pop_due(base::Time(1h)), &item);
}

TEST(TimerWheel, AnExactErasureLeavesNoWakeUpBehind) {
  const auto wheel = std::make_unique<Wheel>();
  Item soon;
  Item later;
  soon.time = base::Time(1h + 40us);
  later.time = base::Time(1h + 125us);
  wheel->insert(soon);
  wheel->insert(later);
  wheel->erase_exactly(soon);
  EXPECT_EQ(wheel->earliest(), later.time);
}

// Work comes densely, but only once the engine has given up its CPU.
TEST(Linger, IsMostlyLeftOutWhereItNeverPaysAndComesBackWhereItDoes) {
  Linger linger;
  base::Time now(1h);
  const auto lingers_after_work = [&] {
    linger.note_work(now += 100us);
    return linger.go_on(now);
  };
  int lingered = 0;
  for (int round = 0; round < 320; ++round) {
    if (!lingers_after_work()) continue;
    ++lingered;
    EXPECT_FALSE(linger.go_on(now += 50us));
  }
  EXPECT_GT(lingered, 5);
  EXPECT_LT(lingered, 20);

  while (!lingers_after_work()) {
  }
  for (int round = 0; round < 100; ++round) EXPECT_TRUE(lingers_after_work());
}

}  // namespace
}  // namespace headway::engine
