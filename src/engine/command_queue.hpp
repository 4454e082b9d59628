#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/event.hpp"
#include "os/cpu.hpp"

namespace headway::engine {

// Functions from any thread, run in order as handlers of one context. Only a post that finds the
// queue idle involves the engine.
class CommandQueue {
 public:
  explicit CommandQueue(Context& context) noexcept : context_(context) {}

  // If the queue is idle, `make_keeper` gives something to own until it is so again. That may throw
  // Error, and is called by one thread at a time.
  template <class MakeKeeper>
  void post(Handler command, MakeKeeper make_keeper) {
    Handler keeper;  // If this throws, it goes unlocked.
    std::unique_lock lock(mutex_);
    if (keeper_) [[likely]] {
      return posted_.push_back(std::move(command));
    }
    keeper = make_keeper();
    if (!event_) event_.emplace(context_, "commands", [this] { run(); });
    posted_.push_back(std::move(command));
    keeper_ = std::move(keeper);
    event_->raise();
  }

  // Drops what has not run. Nothing else may be using it, but for a `run` that is returning.
  void clear() noexcept;

 private:
  void run() noexcept;
  bool take_batch() noexcept;

  // The runner's.
  Context& context_;
  std::vector<Handler> batch_;
  std::size_t next_ = 0;

  alignas(os::sharing_distance) std::mutex mutex_;
  std::vector<Handler> posted_;
  Handler keeper_;  // Not empty while `event_` is raised or running.
  std::optional<Event> event_;
};

}  // namespace headway::engine
