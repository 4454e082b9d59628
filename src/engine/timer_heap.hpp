#pragma once

#include <cstddef>
#include <vector>

#include "base/clock.hpp"

namespace headway::engine {

// A binary heap of pending timers, each of which knows its place and so can leave early.
class TimerHeap {
 public:
  struct Member {
    base::Time due;
    TimerHeap* heap = nullptr;
    std::size_t place = 0;
  };

  // Room is made ahead, so that starting a timer cannot fail.
  void reserve(std::size_t members);
  void insert(Member& member) noexcept;
  void erase(Member& member) noexcept;

  [[nodiscard]] base::Time earliest() const noexcept {
    return members_.empty() ? base::never : members_.front()->due;
  }
  [[nodiscard]] Member& front() const noexcept { return *members_.front(); }

 private:
  void settle(Member& member, std::size_t hole) noexcept;

  std::vector<Member*> members_;
};

}  // namespace headway::engine
