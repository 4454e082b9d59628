// What a Request does to its operation, short of waiting for it.
#include <headway/detail/coroutine.hpp>
#include <headway/request.hpp>

#include "engine/user_code.hpp"
#include "worker/api/start.hpp"
#include "worker/engine_api/configuration.hpp"

namespace headway {
namespace {

using worker::Operation;
using worker::Visit;

class CallbackTask final : public protocol::CompletionTask {
 public:
  explicit CallbackTask(std::unique_ptr<detail::Callback> callback) noexcept
      : callback_(std::move(callback)) {}

  void run() noexcept override {
    engine::call_user(log.get(), [this] { callback_->call(completion); });
  }

  std::shared_ptr<const base::Log> log;

 private:
  std::unique_ptr<detail::Callback> callback_;
};

// Runs the callbacks of operations that have no worker.
struct Homeless {
  engine::Context context{*worker::shared_engine(), Lock::mutex, "no worker"};
};

bool has_finished(const Operation& operation) noexcept {
  return operation.done.load(std::memory_order_relaxed);
}

// With the context held. An operation that is unfinished has a worker.
void dispose(Operation& operation) noexcept {
  worker::Core* const core = operation.home->core;
  if (core == nullptr) {
    delete &operation;
    return;
  }
  if (!has_finished(operation)) core->cancel(operation, Errc::cancelled);
  core->operations().recycle(operation);
}

[[gnu::noinline]] void release_generally(Operation& operation) noexcept {
  if (operation.home == nullptr) return;
  if (const engine::Hold hold(operation.home->context); hold) dispose(operation);
}

}  // namespace

detail::Callback::~Callback() = default;

void detail::release(Outcome* outcome) noexcept {
  auto& operation = static_cast<Operation&>(*outcome);
  // Once it is done and has no flags, its worker has no further interest in it.
  if (!operation.done.load(std::memory_order_acquire) || operation.flags != 0 ||
      !protocol::SpareOperations::of_this_thread().try_keep(operation)) [[unlikely]] {
    release_generally(operation);
  }
}

void detail::cancel(Outcome* outcome) noexcept {
  auto& operation = static_cast<Operation&>(*outcome);
  const Visit visit(operation.home);
  if (visit && !has_finished(operation)) visit.core()->cancel(operation, Errc::cancelled);
}

detail::Outcome* detail::expire_at(Outcome* outcome, Deadline deadline) noexcept {
  auto& operation = static_cast<Operation&>(*outcome);
  const Visit visit(operation.home);
  if (!visit || has_finished(operation)) return outcome;
  try {
    visit.core()->operations().set_deadline(operation, deadline.time());
  } catch (const std::bad_alloc&) {
    visit.core()->cancel(operation, base::current_code());
  }
  return outcome;
}

void detail::then(Outcome* outcome, const Completion& sent, std::unique_ptr<Callback> callback) {
  auto* const operation = static_cast<Operation*>(outcome);
  // Declared before the hold, so that a callback that is not kept is destroyed outside it.
  auto task = callback ? std::make_unique<CallbackTask>(std::move(callback)) : nullptr;
  const PeerSlot* const slot = Access::slot(sent.source);
  Home* const home = operation != nullptr ? operation->home
                     : slot != nullptr    ? slot->home
                                          : nullptr;

  std::optional<engine::Hold> hold;
  if (home == nullptr || !hold.emplace(home->context)) {
    if (!task) return;
    const bool stranded = operation != nullptr && !has_finished(*operation);
    task->completion = stranded               ? Completion{.error = Errc::forked}
                       : operation != nullptr ? operation->completion
                                              : sent;
    // Queued like any other, so that a chain of them does not grow the stack.
    engine::Context& context = os::per_process<Homeless>().context;
    const engine::Hold homeless(context);
    return context.tasks().push(std::move(task));
  }

  if (task && home->core != nullptr) task->log = home->core->belongings().log;
  if (operation != nullptr && !has_finished(*operation)) {
    if (task) {
      protocol::Extras& extras = operation->need_extras();
      extras.callback = std::move(task);
    }
    operation->flags |= Operation::detached;
    return;
  }
  if (task) {
    task->completion = operation != nullptr ? operation->completion : sent;
    home->context.tasks().push(std::move(task));
  } else if (operation != nullptr && operation->is_access() && operation->completion.error) {
    if (worker::Connection* const connection = home->connection_of(operation->completion.source)) {
      connection->session().initiator().note_unobserved(operation->completion.error);
    }
  }
  if (operation != nullptr) dispose(*operation);
}

bool detail::call_when_done(Outcome* outcome, std::unique_ptr<Callback> callback) {
  auto& operation = static_cast<Operation&>(*outcome);
  auto task = std::make_unique<CallbackTask>(std::move(callback));
  const Visit visit(operation.home);
  if (!visit || has_finished(operation)) return false;
  worker::require_unheard(operation);
  task->log = visit.core()->belongings().log;
  operation.need_extras().callback = std::move(task);
  return true;
}

void detail::stop_calling(Outcome* outcome) noexcept {
  auto& operation = static_cast<Operation&>(*outcome);
  std::unique_ptr<protocol::CompletionTask> task;  // Destroyed outside the context.
  if (const Visit visit(operation.home); visit && !has_finished(operation))
    task = std::move(operation.extras->callback);
}

void detail::raise(const Completion& completion) {
  throw Error(completion.error, completion.message());
}

std::string Completion::message() const {
  if (!error) return {};
  if (error == Errc::truncated) {
    return fmt::format("the message was truncated: it has {} bytes, more than the buffer", size);
  }
  if (error == Errc::no_such_handler) return fmt::format("the peer has no handler with id {}", tag);
  const std::optional<Error> cause = source ? source.failure() : std::nullopt;
  return cause && cause->code() == error ? cause->what() : error.message();
}

}  // namespace headway
