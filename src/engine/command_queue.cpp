#include "engine/command_queue.hpp"

#include "engine/engine.hpp"

namespace headway::engine {
namespace {

// How many run before the engine's other events have their turn.
constexpr std::size_t commands_per_turn = 4096;
constexpr std::size_t most_kept_room = 65'536;

}  // namespace

// Returns whether there is a command to run.
bool CommandQueue::take_batch() noexcept {
  if (next_ < batch_.size()) return true;
  next_ = 0;
  batch_.clear();
  if (batch_.capacity() > most_kept_room) batch_.shrink_to_fit();
  const std::scoped_lock lock(mutex_);
  std::swap(batch_, posted_);
  return !batch_.empty();
}

void CommandQueue::run() noexcept {
  Handler keeper;  // It goes last, and unlocked: it may be what keeps all this.
  // An engine that is stopping has no further turn, and takes no further commands.
  for (std::size_t calls = 0;;) {
    if (take_batch()) {
      for (const std::size_t end = std::min(batch_.size(), next_ + commands_per_turn); next_ < end;
           ++calls) {
        try {
          Handler(std::move(batch_[next_++]))();
        } catch (...) {
          Dispatcher::report_exception();
        }
        if (context_.inherited()) return;
      }
    }
    Dispatcher::count_this_run_as(calls);

    const std::scoped_lock lock(mutex_);
    if (next_ == batch_.size() && posted_.empty()) {
      keeper = std::move(keeper_);
      return;
    }
    if (event_->raise()) return;
    const Engine::Guard guard = context_.engine().lock();
    static_cast<void>(context_.engine().withdraw(*event_));
  }
}

void CommandQueue::clear() noexcept {
  if (event_) event_->retire(Wait::no);
  event_.reset();
  keeper_ = {};
  posted_ = std::vector<Handler>();
  batch_ = std::vector<Handler>();
  next_ = 0;
}

}  // namespace headway::engine
