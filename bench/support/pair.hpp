// Two pinned processes, and a channel between them that no library under test is part of.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace bench {

// One process's view of the pair. Both must make the same calls in the same order.
class Side {
 public:
  // What one side shows to the other.
  struct alignas(128) Board {
    std::atomic<std::uint64_t> meetings{0};
    std::size_t note_size = 0;
    std::array<char, 8192> note{};
  };

  Side(bool leads, Board& own, const Board& other) : leads_(leads), own_(&own), other_(&other) {}

  // The leader measures and reports.
  [[nodiscard]] bool leads() const { return leads_; }

  // Reaches the next meeting point without waiting there.
  void arrive() { own_->meetings.store(++meetings_, std::memory_order_release); }

  // Whether the other side has reached the last point that this one has.
  [[nodiscard]] bool met() const {
    return other_->meetings.load(std::memory_order_acquire) >= meetings_;
  }

  // Reaches the next meeting point, and calls `poll` until the other side has too.
  template <class Poll>
  void meet(Poll poll) {
    arrive();
    while (!met()) poll();
  }
  void meet() {
    meet([] {});
  }

  // Gives `note` to the other side, and returns its own.
  std::string exchange(std::string_view note);
  double exchange(double value);

 private:
  bool leads_;
  Board* own_;
  const Board* other_;
  std::uint64_t meetings_ = 0;
};

// Runs `body`, and reports what it throws on standard error.
int exit_status_of(const std::function<void()>& body) noexcept;

// Runs `body` in two new processes, each pinned before it can start a thread. Throws if either
// fails or outlasts `limit`. Neither survives this call, or this process.
void run_pair(std::chrono::seconds limit, const std::function<void(Side&)>& body);

}  // namespace bench
