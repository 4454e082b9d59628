// The promises and awaiters behind <headway/task.hpp>. Not for use by programs.
#pragma once

#include <headway/detail/entry.hpp>
#include <headway/export.hpp>
#include <headway/request.hpp>

#include <concepts>
#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

namespace headway {
template <class Value>
class Task;
}

namespace headway::detail {

class SchedulerState;
struct PromiseBase;

// These two return false, and do nothing, if there is no use in waiting for the operation.
HEADWAY_EXPORT bool resume_when_done(Outcome* outcome, PromiseBase& task);
HEADWAY_EXPORT bool call_when_done(Outcome* outcome, std::unique_ptr<Callback> callback);
// These two are for a coroutine that is destroyed while it waits.
HEADWAY_EXPORT void stop_calling(Outcome* outcome) noexcept;
HEADWAY_EXPORT void stop_awaiting(Outcome* outcome, PromiseBase& task) noexcept;
HEADWAY_EXPORT void note_end(PromiseBase& spawned) noexcept;

class RequestAwaiter {
 public:
  explicit RequestAwaiter(const Request& request) noexcept : request_(request) {}
  RequestAwaiter(RequestAwaiter&&) noexcept = default;
  RequestAwaiter& operator=(RequestAwaiter&&) = delete;
  ~RequestAwaiter() {
    if (task_ != nullptr) stop_awaiting(request_.outcome_, *task_);
    if (!foreign_) return;
    *foreign_ = {};
    if (calls_back_) stop_calling(request_.outcome_);
  }

  [[nodiscard]] bool await_ready() const noexcept { return request_.finished(); }

  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> frame) {
    if constexpr (std::derived_from<Promise, PromiseBase>) {
      if (resume_when_done(request_.outcome_, frame.promise())) task_ = &frame.promise();
      return task_ != nullptr;
    } else {
      foreign_ = std::make_shared<std::coroutine_handle<>>(frame);
      auto resume = [waiting = foreign_](const Completion&) {
        if (*waiting) waiting->resume();
      };
      // Set ahead, since the coroutine may have resumed and gone by the time that the call returns.
      calls_back_ = true;
      try {
        return call_when_done(request_.outcome_,
                              std::make_unique<CallbackOf<decltype(resume)>>(std::move(resume)));
      } catch (...) {
        calls_back_ = false;
        throw;
      }
    }
  }

  Completion await_resume() noexcept {
    task_ = nullptr;
    calls_back_ = false;
    return request_.wait();
  }

 private:
  const Request& request_;
  PromiseBase* task_ = nullptr;
  bool calls_back_ = false;
  std::shared_ptr<std::coroutine_handle<>> foreign_;  // Emptied if the frame goes first.
};

template <class Value>
class TaskAwaiter;

// Only the scheduler's thread touches this, once the task has started.
struct PromiseBase {
  struct Ending : std::suspend_always {
    template <class Promise>
    std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> ended) const noexcept {
      PromiseBase& task = ended.promise();
      if (task.spawned) note_end(task);
      return task.continuation;
    }
  };

  // NOLINTBEGIN(readability-convert-member-functions-to-static): called on the promise.
  [[nodiscard]] std::suspend_always initial_suspend() const noexcept { return {}; }
  [[nodiscard]] Ending final_suspend() const noexcept { return {}; }
  [[nodiscard]] RequestAwaiter await_transform(const Request& request) const noexcept {
    return RequestAwaiter(request);
  }
  template <class Value>
  [[nodiscard]] TaskAwaiter<Value> await_transform(Task<Value>&& task) const noexcept {
    return TaskAwaiter<Value>(std::move(task));
  }
  // NOLINTEND(readability-convert-member-functions-to-static)
  void unhandled_exception() noexcept { exception = std::current_exception(); }

  std::coroutine_handle<> frame;
  std::coroutine_handle<> continuation = std::noop_coroutine();
  SchedulerState* scheduler = nullptr;
  bool spawned = false;
  std::size_t place = 0;  // In the scheduler's list of those, and under its mutex.
  std::exception_ptr exception;
};

template <class Value>
struct ResultOf : PromiseBase {
  template <std::convertible_to<Value> Given = Value>
  void return_value(Given&& given) {
    value.emplace(std::forward<Given>(given));
  }
  Value take_result() {
    if (exception) std::rethrow_exception(exception);
    return std::move(*value);
  }

  std::optional<Value> value;
};

template <>
struct ResultOf<void> : PromiseBase {
  void return_void() const noexcept {}
  void take_result() const {
    if (exception) std::rethrow_exception(exception);
  }
};

template <class Value>
struct Promise : ResultOf<Value> {
  Task<Value> get_return_object() noexcept {
    const auto own = std::coroutine_handle<Promise>::from_promise(*this);
    this->frame = own;
    return Task<Value>(own);
  }
};

template <class Value>
class TaskAwaiter {
 public:
  explicit TaskAwaiter(Task<Value> task) noexcept : task_(std::move(task)) {}

  [[nodiscard]] bool await_ready() const noexcept { return false; }

  // A call rather than a transfer. Unoptimised, a transfer grows the stack, without limit in a loop
  // over tasks that never wait.
  template <std::derived_from<PromiseBase> Promise>
  bool await_suspend(std::coroutine_handle<Promise> caller) {
    PromiseBase& task = task_.promise();
    task.scheduler = caller.promise().scheduler;
    task.frame.resume();
    task.continuation = caller;
    return !task.frame.done();
  }

  Value await_resume() { return task_.promise().take_result(); }

 private:
  Task<Value> task_;
};

}  // namespace headway::detail
