#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "engine/event.hpp"
#include "os/cpu.hpp"
#include "os/mutex.hpp"

namespace headway::engine {

// Functions from any thread, run in order as handlers of one context. Only a post that finds the
// queue idle involves the engine, and the runner takes the posters' mutex only to become idle.
class CommandQueue {
 public:
  explicit CommandQueue(Context& context) noexcept : context_(context) {}

  // If the queue is idle, `make_keeper` gives something to own until it is so again. That may throw
  // Error, and is called by one thread at a time.
  template <class MakeKeeper>
  void post(Handler&& command, MakeKeeper make_keeper) {
    Handler keeper;  // If this throws, it goes unlocked.
    const std::scoped_lock lock(mutex_);
    if (keeper_) [[likely]] {
      return push(std::move(command));
    }
    keeper = make_keeper();
    if (!event_) begin();
    push(std::move(command));
    keeper_ = std::move(keeper);
    event_->raise();
  }

  // Drops what has not run. Nothing else may be using it, but for a `run` that is returning.
  void clear() noexcept;

 private:
  static constexpr std::size_t block_size = 256;

  // There is always a block for the next command, so the runner never follows a null link.
  struct Block {
    std::array<Handler, block_size> commands;
    std::unique_ptr<Block> next;
  };

  void push(Handler&& command) {
    constexpr std::size_t lookahead = 16;
    const std::uint64_t number = posted_.load(std::memory_order_relaxed);
    const std::size_t place = number % block_size;
    Block& block = *last_;
    if (place == block_size - 1) extend();
    std::construct_at(&block.commands[place], std::move(command));  // Over one that is empty.
    posted_.store(number + 1, std::memory_order_release);  // Partner: the load in `run_some`.
    // The runner had these lines last, and unlocking waits for each store.
    if (place + lookahead < block_size) {
      os::prefetch_to_write(reinterpret_cast<const std::byte*>(&block.commands[place + lookahead]));
    }
  }
  void begin();
  void extend();
  void run() noexcept;
  bool run_some() noexcept;

  // The runner's.
  Context& context_;
  std::unique_ptr<Block> first_;
  std::uint64_t taken_ = 0;

  std::atomic<Block*> spare_{nullptr};  // Owned.

  alignas(os::sharing_distance) os::Mutex mutex_;
  std::atomic<std::uint64_t> posted_{0};
  Block* last_ = nullptr;
  Handler keeper_;  // Not empty while `event_` is raised or running.
  std::optional<Event> event_;
};

}  // namespace headway::engine
