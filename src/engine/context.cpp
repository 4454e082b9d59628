#include "engine/context.hpp"

#include "engine/engine.hpp"

namespace headway::engine {

Context::Context(Engine& engine, Lock lock, std::string name)
    : handover_(lock), fork_depth_(os::fork_depth()), engine_(engine), name_(std::move(name)) {}

void Context::record_missed(Event& event) noexcept {
  missed_.push_back(event);
  any_missed_.store(true);  // Before the attempt to lock. Partner: the load in `unlock`.
}

[[gnu::noinline]] bool Context::try_run_missed() noexcept {
  if (!any_missed_.load()) return true;
  if (!handover_.try_lock()) return false;
  if (unlock()) tasks_.run();
  return true;
}

// Those that are there now. Returns false in the child of a handler that forked.
bool Context::run_missed() noexcept {
  handover_.note_interruption();
  holder_.store(os::this_thread(), std::memory_order_relaxed);
  running_missed_ = true;
  {
    const UserCode perhaps;
    Engine::Guard guard = engine_.lock();
    EventQueue events;
    events.take_all(missed_);
    any_missed_.store(false);
    if (!engine_.dispatcher().run(guard, events)) return false;
  }
  running_missed_ = false;
  holds_.store(0, std::memory_order_relaxed);  // A handler's holds end with it.
  holder_.store(nullptr, std::memory_order_relaxed);
  return true;
}

// Returns whether tasks are due.
[[gnu::noinline]] bool Context::unlock() noexcept {
  for (bool ran = false;;) {
    if (any_missed_.load(std::memory_order_relaxed)) {
      if (!run_missed()) return false;
      ran = true;
    }
    const bool tasks_due = tasks_.due();
    handover_.unlock();
    // The engine may have tried the lock since we looked.
    if (!any_missed_.load()) return tasks_due;
    // One batch is this thread's share: handlers that keep falling due must not trap it here.
    if (ran) {
      Engine::Guard guard = engine_.lock();
      if (engine_.revisit(guard, *this)) return tasks_due;
    }
    if (!handover_.try_lock()) return tasks_due;
  }
}

// Runs what the engine missed while this thread was inside on its favour.
bool Context::catch_up() noexcept {
  handover_.lock_after_revocation();
  return unlock();
}

[[gnu::noinline]] void Context::finish_leaving() noexcept {
  if (handover_.favours_this_thread() || catch_up()) tasks_.run();
}

void Context::hold() noexcept { enter(true); }

bool Context::try_hold() noexcept { return enter(false); }

bool Context::enter(bool may_wait) noexcept {
  if (!held_by_this_thread()) {
    Caller::Mark* const mark = handover_.try_hold_favoured();
    if (mark == nullptr) {
      if (may_wait) {
        handover_.lock();
      } else if (!handover_.try_lock()) {
        handover_.ask_for_turn();
        return false;
      }
      handover_.note_call();
    }
    mark_ = mark;
    holder_.store(os::this_thread(), std::memory_order_relaxed);
  }
  holds_.store(holds_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  return true;
}

bool Context::release() noexcept {
  const std::size_t holds = held_by_this_thread() ? holds_.load(std::memory_order_relaxed) : 0;
  if (holds == 0) return false;
  holds_.store(holds - 1, std::memory_order_relaxed);
  if (holds > 1 || running_missed_) return true;
  holder_.store(nullptr, std::memory_order_relaxed);
  if (mark_ == nullptr) {
    static_cast<void>(unlock());  // A user's context has no tasks.
  } else if (!handover_.release_favoured(*mark_)) {
    try_run_missed();
  }
  return true;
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

}  // namespace headway::engine
