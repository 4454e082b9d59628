#include "engine/command_queue.hpp"

#include <algorithm>

#include "engine/engine.hpp"

namespace headway::engine {
namespace {

// How many run before the engine's other events have their turn.
constexpr std::uint64_t commands_per_turn = 4096;

}  // namespace

void CommandQueue::begin() {
  first_ = std::make_unique<Block>();
  last_ = first_.get();
  event_.emplace(context_, "commands", [this] { run(); });
}

void CommandQueue::extend() {
  Block* const spare = spare_.exchange(nullptr);
  last_->next = spare != nullptr ? std::unique_ptr<Block>(spare) : std::make_unique<Block>();
  last_ = last_->next.get();
}

// Returns false in the child of a command that forked.
bool CommandQueue::run_some() noexcept {
  const std::uint64_t end =
      std::min(posted_.load(std::memory_order_acquire), taken_ + commands_per_turn);
  while (taken_ < end) {
    Handler command = std::move(first_->commands[taken_ % block_size]);
    if (++taken_ % block_size == 0) {
      std::unique_ptr<Block> used = std::exchange(first_, std::move(first_->next));
      used.reset(spare_.exchange(used.release()));
    }
    try {
      command();
    } catch (...) {
      Dispatcher::report_exception();
    }
    if (context_.inherited()) return false;
  }
  return true;
}

void CommandQueue::run() noexcept {
  Handler keeper;  // It goes last, and unlocked: it may be what keeps all this.
  for (const std::uint64_t first = taken_; run_some();) {
    Dispatcher::count_this_run_as(taken_ - first);
    if (posted_.load(std::memory_order_relaxed) == taken_) {
      const std::scoped_lock lock(mutex_);
      if (posted_.load(std::memory_order_relaxed) == taken_) {
        keeper = std::move(keeper_);
        return;
      }
    }
    if (event_->raise()) return;
    // An engine that is stopping has no further turn, and takes no further commands.
    const Engine::Guard guard = context_.engine().lock();
    static_cast<void>(context_.engine().withdraw(*event_));
  }
}

void CommandQueue::clear() noexcept {
  if (event_) event_->retire(Wait::no);
  event_.reset();
  keeper_ = {};
  while (first_) first_ = std::move(first_->next);
  delete spare_.exchange(nullptr);
  posted_ = taken_ = 0;
}

}  // namespace headway::engine
