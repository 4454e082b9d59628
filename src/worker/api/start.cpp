#include "worker/api/start.hpp"

#include <array>

namespace headway::worker {

Operation* shared_failure(std::error_code code) noexcept {
  struct Failures {
    Failures() noexcept {
      const std::array<std::error_code, 5> codes{
          Errc::closed, Errc::no_such_peer, Errc::forked, Errc::blocked_in_callback,
          std::make_error_code(std::errc::not_enough_memory)};
      for (std::size_t index = 0; index < codes.size(); ++index) {
        all[index].completion.error = codes[index];
        all[index].flags = Operation::failed;
        all[index].done = true;
      }
    }
    Failures(const Failures&) = delete;
    Failures& operator=(const Failures&) = delete;
    ~Failures() {}  // NOLINT(modernize-use-equals-default): a request may be older than this.

    union {
      std::array<Operation, 5> all{};
    };
  };
  static Failures failures;
  for (Operation& failure : failures.all) {
    if (failure.completion.error == code) return &failure;
  }
  return &failures.all.back();
}

Operation* orphan(detail::Home& home, std::error_code result) noexcept {
  auto* const operation = new (std::nothrow) Operation;
  if (operation == nullptr)
    return shared_failure(std::make_error_code(std::errc::not_enough_memory));
  operation->home = &home;
  operation->completion.error = result;
  operation->flags = result ? Operation::failed : 0;
  operation->done = true;
  return operation;
}

void require_unheard(const Operation& operation) {
  if ((operation.flags & Operation::listened) != 0 ||
      (operation.extras && operation.extras->callback)) {
    throw Error(Errc::in_use, "a coroutine awaits this request already");
  }
}

}  // namespace headway::worker
