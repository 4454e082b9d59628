#include <headway/completion_queue.hpp>

#include <bit>

#include "protocol/shared_buffer.hpp"
#include "worker/api/collecting.hpp"

namespace headway {

struct detail::QueueState final : protocol::EntryQueue {
  explicit QueueState(Home& its_home) noexcept : home(its_home) {}

  Home& home;
};

using worker::Operation;

CompletionQueue::CompletionQueue(Worker& worker)
    : state_(worker::make_collector<detail::QueueState>(worker)) {}

CompletionQueue::CompletionQueue(CompletionQueue&& other) noexcept
    : state_(std::exchange(other.state_, nullptr)) {}

CompletionQueue& CompletionQueue::operator=(CompletionQueue&& other) noexcept {
  CompletionQueue previous(std::move(other));
  std::swap(state_, previous.state_);
  return *this;
}

CompletionQueue::~CompletionQueue() { worker::destroy_collector(state_); }

namespace {

[[gnu::noinline]] void add_generally(detail::QueueState& state, Request& request,
                                     std::uint64_t context, std::uint64_t label) {
  worker::collect(state, request, context, label, [&state] { state.make_room(); });
}

}  // namespace

void CompletionQueue::add(Request&& request, std::uint64_t context, std::uint64_t label) {
  detail::QueueState& state = *state_;
  auto* const operation = static_cast<Operation*>(detail::Access::outcome(request));
  engine::Context& lock = state.home.context;
  // The usual case: the favoured thread adds a plain operation that it has just started.
  if (operation != nullptr && operation->home == &state.home) [[likely]] {
    engine::Caller* const me = lock.try_enter_favoured();
    if (me != nullptr && !operation->done.load(std::memory_order_relaxed) &&
        operation->flags == 0 && operation->details && state.worker() != nullptr &&
        state.has_room()) [[likely]] {
      detail::Access::disown(request);
      state.adopt(*operation, context, label);
      if (!lock.leave_favoured(*me)) lock.finish_leaving();
      return;
    }
  }
  add_generally(state, request, context, label);
}

void CompletionQueue::receive_many(ReceiveBuffer buffer, Tag tag, std::uint64_t context,
                                   const ReceiveManyOptions& options) {
  if (!std::has_single_bit(options.alignment)) {
    throw base::failure(Errc::bad_argument, "the alignment is {}, which is not a power of two",
                        options.alignment);
  }
  const engine::Hold hold(state_->home.context);
  if (!hold) detail::raise({.error = Errc::forked});
  state_->make_room();
  worker::Connection* const source =
      options.source ? state_->home.connection_of(*options.source) : nullptr;
  if (state_->worker() == nullptr || (options.source && source == nullptr)) {
    const Errc failure = state_->worker() == nullptr ? Errc::closed : Errc::no_such_peer;
    return state_->add_result({.error = failure, .tag = tag}, context, options.label);
  }

  worker::Core& core = *state_->home.core;
  core.matcher().need(options.route.mailbox);
  Operation& many = core.operations().make_detailed(worker::Purpose::receive_many);
  try {
    many.need_extras().helper = std::make_unique<protocol::SharedBuffer>(many, *state_, options);
    if (!options.deadline.never()) core.operations().set_deadline(many, options.deadline.time());
  } catch (const std::bad_alloc&) {
    core.operations().recycle(many);
    throw;
  }
  if (source != nullptr) source->want();
  many.payload = protocol::Payload(buffer.bytes());
  many.pattern = {source != nullptr ? &source->session() : nullptr, tag, options.mask.bits,
                  options.route.mailbox, options.route.from};
  many.completion = {.tag = tag, .source = options.source.value_or(Peer{})};
  state_->adopt(many, context, options.label);
  core.matcher().post_many(many, core.refusal_for(many.pattern));
}

std::size_t CompletionQueue::drain(std::span<Entry> entries) noexcept {
  const engine::Hold hold(state_->home.context);
  if (!hold) return 0;
  return state_->take(entries, [this] {
    if (state_->worker() != nullptr) state_->home.core->pump().poll();
  });
}

std::size_t CompletionQueue::wait(std::span<Entry> entries, Deadline deadline) {
  if (entries.empty()) return 0;
  // Another thread may take the entry that woke this one.
  for (bool over = false;;) {
    if (const std::size_t count = drain(entries); count > 0 || over) return count;
    const std::optional<Completion> readiness = ready().wait_until(deadline);
    over = !readiness || readiness->error == Errc::closed;
    if (!over && readiness->error) detail::raise(*readiness);
  }
}

Request CompletionQueue::ready() noexcept { return worker::watch_level(*state_, 1); }

std::size_t CompletionQueue::cancel(std::uint64_t context) noexcept {
  return cancel_selected({.context = context});
}

std::size_t CompletionQueue::cancel_selected(const Selection& selection) noexcept {
  const engine::Hold hold(state_->home.context);
  return hold ? state_->cancel(selection) : 0;
}

std::size_t CompletionQueue::size() const noexcept {
  const engine::Hold hold(state_->home.context);
  return hold ? state_->level() : 0;
}

std::size_t CompletionQueue::unfinished() const noexcept {
  const engine::Hold hold(state_->home.context);
  return hold ? state_->unfinished() : 0;
}

}  // namespace headway
