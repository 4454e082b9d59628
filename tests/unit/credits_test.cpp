#include "transport/queue_pair/credits.hpp"

#include <gtest/gtest.h>

#include <array>
#include <deque>
#include <random>

namespace headway::transport::queue_pair {
namespace {

struct Sent {
  MessageHeader header;
  std::uint32_t surrendered = 0;
};

// One end, as a link uses its credits.
struct End {
  End() { credits.widen(Credits::least_window); }

  // Returns whether it sent anything.
  bool push() {
    if (waiting > 0 && credits.can_send()) {
      --waiting;
      under_way.push_back({credits.spend()});
    } else if (credits.is_service_due()) {
      under_way.push_back({credits.serve()});
    } else {
      return false;
    }
    return true;
  }

  void take(End& from, std::uint32_t widening) {
    const auto [header, surrendered] = from.under_way.front();
    from.under_way.pop_front();
    ASSERT_TRUE(credits.on_message(header));
    ASSERT_TRUE(credits.on_surrender(surrendered));
    if (surrendered > 0) recalling = false;
    if ((header.flags & MessageHeader::wants_more) != 0) {
      credits.widen(std::min(widening, Credits::widest_window - credits.window()));
    }
  }

  void surrender_to(End& other) {
    if (waiting > 0 || other.recalling) return;
    const std::uint32_t given = credits.surrender(other.credits.window() - Credits::least_window);
    if (given == 0) return;
    other.recalling = true;
    ASSERT_TRUE(credits.can_send());
    under_way.push_back({credits.spend(), given});
  }

  Credits credits;
  std::size_t waiting = 0;
  bool recalling = false;
  std::deque<Sent> under_way;
};

TEST(Credits, InAnyOrderOfEventsNoMessageLacksAReceiveAndNoneWaitsForEver) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::minstd_rand random(seed + 1);
    std::array<End, 2> ends;
    const auto widening = [&] { return static_cast<std::uint32_t>(random() % (1 + seed % 20)); };
    for (int step = 0; step < 2000; ++step) {
      const std::size_t which = random() % 2;
      End& end = ends.at(which);
      End& other = ends.at(1 - which);
      const auto choice = random() % 100;
      if (choice < 3) {
        end.waiting += which == 0 || seed % 2 == 0 ? random() % 12 : 0;
      } else if (choice < 5) {
        end.surrender_to(other);
      } else if (choice < 55) {
        end.push();
      } else if (!other.under_way.empty()) {
        end.take(other, widening());
      }
      ASSERT_LE(end.under_way.size(), other.credits.window() + 1);
      ASSERT_FALSE(HasFailure());
    }

    // Ends that answered each other's service messages for ever would reach the limit.
    int turns = 0;
    for (bool moved = true; moved;) {
      ASSERT_LT(++turns, 100'000);
      moved = false;
      for (std::size_t which = 0; which < 2; ++which) {
        moved |= ends.at(which).push();
        if (ends.at(1 - which).under_way.empty()) continue;
        ends.at(which).take(ends.at(1 - which), widening());
        moved = true;
      }
    }
    ASSERT_EQ(ends[0].waiting + ends[1].waiting, 0U);
  }
}

TEST(Credits, APeerThatOverspendsOrGivesBackTooMuchIsFoundOut) {
  Credits credits;
  credits.widen(Credits::least_window + 2);
  EXPECT_FALSE(Credits(credits).on_message({})) << "it has not been told yet";
  EXPECT_EQ(credits.serve().credits, Credits::least_window + 2);
  EXPECT_FALSE(credits.on_surrender(3));
  EXPECT_TRUE(credits.on_surrender(2));
  for (std::uint32_t i = 0; i < Credits::least_window; ++i) EXPECT_TRUE(credits.on_message({}));
  EXPECT_FALSE(Credits(credits).on_message({}));
  EXPECT_TRUE(credits.on_message({.flags = MessageHeader::service}));
  EXPECT_FALSE(credits.on_message({.flags = MessageHeader::service}));
}

}  // namespace
}  // namespace headway::transport::queue_pair
