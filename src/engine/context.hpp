#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "base/intrusive_list.hpp"
#include "engine/handover.hpp"
#include "os/process.hpp"

namespace headway::engine {

class Context;

// Something that the engine reports. Its handler runs with the context held, by whichever thread
// holds it, and must not throw. Destroy it with the context held, from its own handler if need be.
class Event : public base::ListNode<Event> {
 public:
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

 protected:
  Event(Context& context, std::function<void()> handler)
      : context_(context), handler_(std::move(handler)) {}
  ~Event() = default;

 private:
  friend class Context;
  friend class Engine;

  Context& context_;
  std::function<void()> handler_;
};

// Work that may run user code. A context's tasks run in order and one at a time, but with the
// context released: a slow one holds up no other thread, and one that calls into another context
// cannot deadlock with it.
class Task : public base::ListNode<Task> {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;
  virtual void run() noexcept = 0;
};

// Guards some state, and the handlers that use it. The engine never waits for a context: an event
// that finds it held is recorded as missed, and runs when it is released. A context must outlive
// every engine that has had one of its events.
class Context {
 public:
  enum class Lock : bool { plain, biased };

  explicit Context(Lock lock);

  // Hold in pieces, for the favoured thread on paths that count instructions: with these, all that
  // is unusual can be a tail call. Whether or not it has entered, a caller that does not leave must
  // go on to take a Hold.
  [[nodiscard]] Caller* try_enter_favoured() noexcept { return handover_.try_enter_favoured(); }
  // If this returns false, call `finish_leaving`.
  [[nodiscard]] bool leave_favoured(Caller& me) noexcept {
    const bool tasks_due = tasks_due_;
    return handover_.leave_favoured(me) && !tasks_due;
  }
  // Gives back `result`, so that it need not be kept across the call.
  template <class Result>
  [[gnu::noinline]] Result finish_leaving(Result result) noexcept {
    finish_leaving();
    return result;
  }
  void finish_leaving() noexcept;

  // With the context held.
  void defer(std::unique_ptr<Task> task) noexcept;
  [[nodiscard]] bool tasks_due() const noexcept { return tasks_due_; }
  [[nodiscard]] bool has_tasks() const noexcept { return !tasks_.empty(); }
  [[nodiscard]] bool turn_asked_for() noexcept { return handover_.turn_asked_for(); }

  // Whether this is the copy in a forked child, which can never be held.
  [[nodiscard]] bool inherited() const noexcept { return fork_depth_ != os::fork_depth(); }
  // Whether the calling thread is running a task, of any context.
  [[nodiscard]] static bool in_task() noexcept;

 private:
  friend class Engine;
  friend class Hold;

  void record_missed(Event& event) noexcept;
  void forget_missed(Event& event) noexcept;
  void try_run_missed() noexcept;
  void run_missed() noexcept;
  [[nodiscard]] bool unlock() noexcept;
  [[nodiscard]] bool catch_up() noexcept;

  void run_tasks() noexcept;

  Handover handover_;
  bool tasks_due_ = false;  // There are tasks, and no thread is running them.
  bool running_tasks_ = false;
  base::IntrusiveList<Task, Task> tasks_;
  std::uint32_t fork_depth_;

  std::atomic<bool> any_missed_{false};
  std::mutex missed_mutex_;  // Taken last, and never across a handler.
  base::IntrusiveList<Event, Event> missed_;
};

// Holds a context for a scope. It is false if the context is inherited, or if it only tried and
// another thread was in the way.
class Hold {
 public:
  explicit Hold(Context& context) noexcept : context_(context) { acquire(); }
  Hold(Context& context, std::try_to_lock_t) noexcept : context_(context) {
    favoured_ = context_.try_enter_favoured();
    locked_ = favoured_ == nullptr && try_lock();
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() {
    if (favoured_ != nullptr) [[likely]] {
      if (!context_.leave_favoured(*favoured_)) context_.finish_leaving();
    } else if (locked_ && context_.unlock()) {
      context_.run_tasks();
    }
  }

  explicit operator bool() const noexcept { return favoured_ != nullptr || locked_; }

  // Releases without running tasks. Returns whether some are due: the caller must then not block
  // before it has acquired again and let the destructor run them.
  [[nodiscard]] bool release() noexcept;
  // Never runs tasks.
  void acquire() noexcept {
    favoured_ = context_.try_enter_favoured();
    locked_ = favoured_ == nullptr && lock();
  }

 private:
  bool lock() noexcept;
  bool try_lock() noexcept;

  Context& context_;
  Caller* favoured_ = nullptr;
  bool locked_ = false;
};

}  // namespace headway::engine
