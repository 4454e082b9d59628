#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "base/clock.hpp"
#include "base/intrusive_list.hpp"

namespace headway::engine {

// Pending timers, which come and go in constant time and expire in order, to the nanosecond. It
// reads no clock. An `Item` has `due()`, which does not change while it is here.
//
// A time is a number in base 64. An item lies at the highest digit in which its time differs from
// the wheel's, in the bucket for its own value of that digit, and moves down as the wheel nears it.
template <class Item, class Role>
class TimerWheel {
 public:
  void insert(Item& item) noexcept {
    const std::uint64_t time = time_of(item);
    const Position at = position_of(time);
    Bucket& bucket = bucket_at(at);
    bucket.earliest = bucket.items.empty() ? time : std::min(bucket.earliest, time);
    bucket.items.push_back(item);
    occupied_[at.level] |= std::uint64_t{1} << at.digit;
    occupied_levels_ |= 1U << at.level;
  }

  // Leaves `earliest` as it was, unless that empties a bucket.
  static void erase(Item& item) noexcept { List::erase(item); }

  // Keeps `earliest` exact, unless very many lie near `item`.
  void erase_exactly(Item& item) noexcept {
    constexpr int most_examined = 16;
    erase(item);
    Bucket& bucket = bucket_at(position_of(time_of(item)));
    std::uint64_t earliest = std::numeric_limits<std::uint64_t>::max();
    int examined = 0;
    for (Item* other = bucket.items.first(); other != nullptr; other = bucket.items.after(*other)) {
      if (++examined > most_examined) return;
      earliest = std::min(earliest, time_of(*other));
    }
    bucket.earliest = earliest;
  }

  // No item is due before this. It is `never` only if there is none.
  [[nodiscard]] base::Time earliest() noexcept {
    Position at{};
    if (!find_first(at)) return base::never;
    return base::Time(base::Duration(bucket_at(at).earliest));
  }

  // Takes out the next item that is due by `now`, or gives null.
  [[nodiscard]] Item* pop_due(base::Time now) noexcept {
    const std::uint64_t until = std::max(count_of(now), time_);
    for (Position at{}; find_first(at) && start_of(at) <= until;) {
      Bucket& bucket = bucket_at(at);
      time_ = at.level == 0 ? start_of(at) : std::min(bucket.earliest, until);
      if (at.level == 0) return bucket.items.pop_front();
      bucket.items.drain([this](Item& item) { insert(item); });
    }
    time_ = until;
    return nullptr;
  }

 private:
  using List = base::IntrusiveList<Item, Role>;

  static constexpr unsigned digit_bits = 6;
  static constexpr unsigned digits = 1U << digit_bits;
  static constexpr unsigned levels = 11;

  struct Position {
    unsigned level;
    unsigned digit;
  };
  struct Bucket {
    List items;
    std::uint64_t earliest = 0;
  };

  static std::uint64_t count_of(base::Time time) noexcept {
    return static_cast<std::uint64_t>(std::max(time, base::Time{}).time_since_epoch().count());
  }
  // One that is overdue counts as due now.
  [[nodiscard]] std::uint64_t time_of(const Item& item) const noexcept {
    return std::max(count_of(item.due()), time_);
  }
  [[nodiscard]] Position position_of(std::uint64_t time) const noexcept {
    const auto highest = static_cast<unsigned>(63 - std::countl_zero((time ^ time_) | 1U));
    const unsigned level = highest / digit_bits;
    return {level, static_cast<unsigned>(time >> (level * digit_bits)) % digits};
  }
  [[nodiscard]] std::uint64_t start_of(Position at) const noexcept {
    const unsigned shift = at.level * digit_bits;
    return ((time_ >> shift) / digits * digits + at.digit) << shift;
  }
  Bucket& bucket_at(Position at) noexcept { return buckets_[at.level][at.digit]; }

  bool find_first(Position& at) noexcept {
    for (; occupied_levels_ != 0; occupied_levels_ &= occupied_levels_ - 1) {
      at.level = static_cast<unsigned>(std::countr_zero(occupied_levels_));
      for (std::uint64_t& bits = occupied_[at.level]; bits != 0; bits &= bits - 1) {
        at.digit = static_cast<unsigned>(std::countr_zero(bits));
        if (!bucket_at(at).items.empty()) return true;
      }
    }
    return false;
  }

  std::uint64_t time_ = 0;
  // A bit in these may stay after its buckets have emptied.
  unsigned occupied_levels_ = 0;
  std::array<std::uint64_t, levels> occupied_{};
  std::array<std::array<Bucket, digits>, levels> buckets_;
};

}  // namespace headway::engine
