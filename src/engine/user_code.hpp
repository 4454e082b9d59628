#pragma once

#include <memory>
#include <utility>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "engine/context.hpp"

namespace headway::engine {

// For a task: runs `code` with the context released. In the child of a fork, it stays so.
template <class Code>
void outside(Hold& hold, Code code) noexcept {
  static_cast<void>(hold.release());  // No task can be due while this thread has the turn.
  {
    const UserCode inside;
    code();
  }
  hold.acquire();
}

// For the exception being handled: to standard error if there is no worker's log.
[[gnu::cold, gnu::noinline]] inline void log_thrown(const base::Log* log) noexcept {
  const base::Log fallback(LogLevel::error, {});
  (log != nullptr ? *log : fallback)
      .write(LogLevel::error, "a callback threw: {}", base::current_failure().what());
}

// Calls a user's callback. An exception has nobody to go to, so it is logged.
template <class Function>
void call_user(const base::Log* log, Function&& function) noexcept {
  try {
    std::forward<Function>(function)();
  } catch (...) {
    log_thrown(log);
  }
}

template <class Function>
std::unique_ptr<OwnedTask> make_task(std::shared_ptr<const base::Log> log, Function function) {
  struct FunctionTask final : OwnedTask {
    FunctionTask(std::shared_ptr<const base::Log> to, Function to_call)
        : log(std::move(to)), function(std::move(to_call)) {}
    void run() noexcept override { call_user(log.get(), function); }

    std::shared_ptr<const base::Log> log;
    Function function;
  };
  return std::make_unique<FunctionTask>(std::move(log), std::move(function));
}

}  // namespace headway::engine
