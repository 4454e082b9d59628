#include "engine/task_queue.hpp"

#include <algorithm>
#include <limits>

#include "engine/context.hpp"
#include "engine/user_code.hpp"

namespace headway::engine {

void OwnedTask::perform(Hold& hold) noexcept {
  outside(hold, [this] {
    run();
    delete this;
  });
}

void TaskQueue::push(Task& task) noexcept {
  task.number_ = ++pushed_;
  tasks_.push_back(task);
  update_due();
}

void TaskQueue::divert(Signal* signal) noexcept {
  signal_ = signal;
  signalled_thread_ = os::this_thread();
  update_due();
}

void TaskQueue::update_due() noexcept {
  const bool may_run = !tasks_.empty() && turn_ == nullptr && waiting_ == 0;
  due_ = may_run && signal_ == nullptr;
  if (may_run && signal_ != nullptr) signal_->raise();
}

bool TaskQueue::waits_for_this_thread() const noexcept {
  return has_turn() || (signal_ != nullptr && signalled_thread_ == os::this_thread());
}

CallbackStatistics TaskQueue::statistics(base::Time now) const noexcept {
  return {.calls = calls_,
          .waiting = tasks_.count(),
          .longest_run = longest_run_,
          .running_for = running_since_ ? std::optional(now - *running_since_) : std::nullopt,
          .held = depth_ > (running_since_ ? 1U : 0U)};
}

bool TaskQueue::claim_turn() noexcept {
  if (turn_ != nullptr && !has_turn()) return false;
  turn_ = os::this_thread();
  ++depth_;
  due_ = false;
  return true;
}

void TaskQueue::end_turn() noexcept {
  if (--depth_ > 0) return;
  turn_ = nullptr;
  update_due();
  if (waiting_ == 0) return;
  turns_ended_.fetch_add(1);
  os::wake_one(turns_ended_);
}

// Takes the turn, which is free. Returns false if this thread is to run no more: one was left for
// later, or this is the child of a task that forked.
bool TaskQueue::run_some(Hold& hold, std::size_t most, std::uint64_t last_present) noexcept {
  bool left_one = false;
  const Signal* const signal = signal_;
  static_cast<void>(claim_turn());
  std::optional<base::Time> last_end;  // If it was read precisely.
  // A task may keep the turn, by a hold that outlives it.
  for (; most > 0 && !tasks_.empty() && waiting_ == 0 && depth_ == 1 && signal_ == signal; --most) {
    Task& task = *tasks_.first();
    left_one = task.number_ > last_present && task.leave_for_later();
    if (left_one) break;
    tasks_.pop_front();
    const bool coarse = task.timing_ == Task::Timing::coarse;
    running_since_ = coarse ? os::coarse_now() : last_end ? *last_end : base::Clock::now();
    task.perform(hold);
    if (!hold) return false;
    const base::Time now = coarse ? os::coarse_now() : base::Clock::now();
    longest_run_ = std::max(longest_run_, now - *running_since_);
    last_end = coarse ? std::nullopt : std::optional(now);
    ++calls_;
  }
  running_since_.reset();
  end_turn();
  return !left_one;
}

void TaskQueue::run() noexcept {
  Hold hold(context_);
  run_due(hold);
}

void TaskQueue::run_due(Hold& hold) noexcept {
  for (const std::uint64_t last_present = hold ? pushed_ : 0; hold && due_;) {
    const bool goes_on = run_some(hold, std::numeric_limits<std::size_t>::max(), last_present);
    if (!hold.release() || !goes_on) return;
    hold.acquire();
  }
}

// Only those that are there, so that a chain of them cannot starve the other loop.
void TaskQueue::run_signalled() noexcept {
  Hold hold(context_);
  if (!hold || signal_ == nullptr) return;
  signalled_thread_ = os::this_thread();
  if (turn_ == nullptr && !tasks_.empty()) run_some(hold, tasks_.count(), pushed_);
}

bool TaskQueue::take_turn() noexcept {
  Hold hold(context_);
  if (!hold) return false;
  ++waiting_;
  while (!claim_turn()) {
    const std::uint32_t ended = turns_ended_.load();
    static_cast<void>(hold.release());  // None can be due while we wait.
    os::sleep_on(turns_ended_, ended);
    hold.acquire();
  }
  --waiting_;
  return true;
}

bool TaskQueue::try_take_turn() noexcept {
  const Hold hold(context_);
  return hold && claim_turn();
}

// What was kept back starts before the context is released, or the engine could take it first.
void TaskQueue::let_go() noexcept {
  Hold hold(context_);
  if (!hold) return;
  end_turn();
  run_due(hold);
}

}  // namespace headway::engine
