#include "engine/context.hpp"

#include "os/fence.hpp"
#include "os/process.hpp"

namespace headway::engine {
namespace {

constinit thread_local int tasks_entered = 0;

}  // namespace

// The check for the fence comes here because it is quickest before the process has threads.
Context::Context(Lock lock)
    : handover_(lock == Lock::biased && os::can_fence_all_threads()),
      fork_depth_(os::fork_depth()) {}

bool Context::in_task() noexcept { return tasks_entered > 0; }

void Context::record_missed(Event& event) noexcept {
  const std::scoped_lock lock(missed_mutex_);
  missed_.include(event);
  any_missed_.store(true);  // Before the attempt to lock. Partner: the load in `unlock`.
}

void Context::forget_missed(Event& event) noexcept {
  const std::scoped_lock lock(missed_mutex_);
  decltype(missed_)::exclude(event);
}

void Context::try_run_missed() noexcept {
  if (any_missed_.load() && handover_.try_lock() && unlock()) run_tasks();
}

void Context::run_missed() noexcept {
  handover_.note_interruption();
  for (;;) {
    std::unique_lock lock(missed_mutex_);
    const Event* const event = missed_.pop_front();
    if (event == nullptr) {
      any_missed_.store(false);
      return;
    }
    lock.unlock();
    // A copy, as it may destroy its event. Handlers capture two pointers at most, so this does not
    // allocate.
    const std::function<void()> handler = event->handler_;
    handler();
  }
}

// Returns whether tasks are due.
bool Context::unlock() noexcept {
  for (;;) {
    if (any_missed_.load(std::memory_order_relaxed)) run_missed();
    const bool tasks_due = tasks_due_;
    handover_.unlock();
    // The engine may have tried the lock since we looked.
    if (!any_missed_.load() || !handover_.try_lock()) return tasks_due;
  }
}

// Runs what the engine missed while this thread was inside on its favour.
bool Context::catch_up() noexcept {
  handover_.lock_after_revocation();
  return unlock();
}

[[gnu::noinline]] void Context::finish_leaving() noexcept {
  if (handover_.favours_this_thread() || catch_up()) run_tasks();
}

void Context::defer(std::unique_ptr<Task> task) noexcept {
  tasks_.push_back(*task.release());
  tasks_due_ = !running_tasks_;
}

void Context::run_tasks() noexcept {
  Hold hold(*this);
  while (tasks_due_) {
    tasks_due_ = false;
    running_tasks_ = true;
    while (Task* const next = tasks_.pop_front()) {
      static_cast<void>(hold.release());  // None can be due while we run them.
      ++tasks_entered;
      std::unique_ptr<Task>(next)->run();
      --tasks_entered;
      hold.acquire();
      if (!hold) return;  // The task forked, and this is the child.
    }
    running_tasks_ = false;
    if (!hold.release()) return;
    hold.acquire();
  }
}

bool Hold::lock() noexcept {
  if (context_.inherited()) return false;
  context_.handover_.lock();
  context_.handover_.note_call();
  return true;
}

bool Hold::try_lock() noexcept {
  if (context_.inherited()) return false;
  if (!context_.handover_.try_lock()) {
    context_.handover_.ask_for_turn();
    return false;
  }
  context_.handover_.note_call();
  return true;
}

bool Hold::release() noexcept {
  if (std::exchange(locked_, false)) return context_.unlock();
  if (favoured_ == nullptr) return false;
  const bool tasks_due = context_.tasks_due_;
  return context_.handover_.leave_favoured(*std::exchange(favoured_, nullptr))
             ? tasks_due
             : context_.catch_up();
}

}  // namespace headway::engine
