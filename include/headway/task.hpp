/// @file
/// Coroutines: `co_await` on a `Request`, and a task type that stays on one thread.
#pragma once

#include <headway/detail/coroutine.hpp>
#include <headway/export.hpp>
#include <headway/request.hpp>

#include <coroutine>
#include <utility>

namespace headway {

/// In any coroutine, `co_await request` gives its `Completion`, as `wait` does. Leave a named
/// request where it is meanwhile; it may be cancelled. Throws `Error` if another coroutine awaits
/// it already.
///
/// A `Task` resumes on its scheduler's thread. Any other coroutine resumes in a callback of the
/// request's worker, as `Request::then` describes; so destroy a suspended one only in another
/// callback, or while the worker is held.
inline detail::RequestAwaiter operator co_await(const Request& request) noexcept {
  return detail::RequestAwaiter(request);
}

/// A coroutine that gives a `Value`. It may await requests and other tasks, and nothing else; to
/// hear from another thread, await a `Counter` that that increments.
///
/// It starts when it is awaited, or given to a `Scheduler`. From then on it runs only on the thread
/// that runs the scheduler, never on Headway's own. Destroying it cancels the requests that it
/// owns.
template <class Value = void>
class [[nodiscard]] Task {
 public:
  /// For the compiler.
  using promise_type = detail::Promise<Value>;

  /// No task. Awaiting or running it throws `Error`.
  constexpr Task() noexcept = default;

  /// Takes over `other`'s coroutine, and leaves it empty.
  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, {})) {}

  /// Destroys the present coroutine, then takes over `other`'s.
  Task& operator=(Task&& other) noexcept {
    Task previous(std::move(other));
    std::swap(frame_, previous.frame_);
    return *this;
  }

  /// Destroys the coroutine.
  ~Task() {
    if (frame_) frame_.destroy();
  }

  /// Whether this holds a coroutine.
  explicit operator bool() const noexcept { return static_cast<bool>(frame_); }

  /// Runs it to its end on this thread, with a scheduler of its own, as `Scheduler::run` does.
  Value get() &&;

 private:
  friend class Scheduler;
  friend promise_type;
  friend detail::TaskAwaiter<Value>;

  explicit Task(std::coroutine_handle<promise_type> frame) noexcept : frame_(frame) {}

  // Throws Error if there is none.
  [[nodiscard]] promise_type& promise() const {
    if (!frame_) detail::raise({.error = Errc::bad_argument});
    return frame_.promise();
  }

  std::coroutine_handle<promise_type> frame_;
};

/// Runs any number of tasks on one thread. While all of them wait, it polls and then sleeps as
/// `Request::wait` does. Their requests may belong to different workers.
class HEADWAY_EXPORT Scheduler {
 public:
  /// One with no task.
  Scheduler();
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  /// Destroys the tasks that are left.
  ~Scheduler();

  /// Adds a task, which starts inside `run`. Any thread, task or callback may call this.
  void spawn(Task<> task) {
    adopt(task.promise());
    task.frame_ = {};
  }

  /// Runs until no task is left. If one throws, this passes that on, and the others stay for the
  /// next call. One thread may run it at a time. Throws `Error` if it is running already, and in a
  /// callback rather than block.
  void run() { run_until(nullptr); }

  /// The same, but only until `task` has ended, and gives its value or exception.
  template <class Value>
  Value run(Task<Value> task) {
    run_until(&task.promise());
    return task.promise().take_result();
  }

 private:
  void adopt(detail::PromiseBase& task);
  void run_until(detail::PromiseBase* task);

  detail::SchedulerState* state_;
};

template <class Value>
Value Task<Value>::get() && {
  return Scheduler().run(std::move(*this));
}

}  // namespace headway
