#pragma once

#include <atomic>
#include <cstdint>

#include "os/cpu.hpp"
#include "os/thread.hpp"

namespace headway::os {

// A mutex for short holds. Unlike std::mutex it needs no call when it is free, and spins a little
// before it sleeps.
class Mutex {
 public:
  [[nodiscard]] bool try_lock() noexcept {
    std::uint32_t expected = unlocked;
    return state_.compare_exchange_strong(expected, locked);
  }
  void lock() noexcept {
    lock([] {});
  }
  // Calls `meanwhile` each time that it finds the mutex held.
  template <class Meanwhile>
  void lock(Meanwhile meanwhile) noexcept {
    if (!try_lock()) [[unlikely]] {
      wait(meanwhile);
    }
  }
  void unlock() noexcept {
    if (state_.exchange(unlocked) == contended) [[unlikely]] {
      wake_one(state_);
    }
  }

  // As `lock`, but gives up rather than sleep.
  template <class Meanwhile>
  [[nodiscard]] bool spin(Meanwhile meanwhile) noexcept {
    for (int turn = 0; turn < spins; ++turn) {
      meanwhile();
      relax();
      if (state_.load(std::memory_order_relaxed) == unlocked && try_lock()) return true;
    }
    return false;
  }

 private:
  enum : std::uint32_t { unlocked, locked, contended };
  static constexpr int spins = 100;

  template <class Meanwhile>
  [[gnu::noinline]] void wait(Meanwhile meanwhile) noexcept {
    if (spin(meanwhile)) return;
    while (state_.exchange(contended) != unlocked) {
      meanwhile();
      sleep_on(state_, contended);
    }
  }

  std::atomic<std::uint32_t> state_{unlocked};
};

}  // namespace headway::os
