// Where each result goes.
#include "address_vector.hpp"
#include "completion_queue.hpp"
#include "counter.hpp"
#include "router.hpp"

namespace headway::libfabric {
namespace {

// Its answer shows that the peer has all that was sent before.
constexpr HandlerId confirmation_handler = 1;

fi_addr_t source_of(const Completion& message, const Bindings& to) noexcept {
  return to.gives_sources ? to.addresses->find(message.source, message.route.from)
                          : FI_ADDR_NOTAVAIL;
}

fi_cq_tagged_entry transmit_entry(Label label, ContextWord context) noexcept {
  return {.op_context = std::bit_cast<void*>(context), .flags = flags_of(label.kind())};
}

[[gnu::always_inline]] inline void note_transmitted(const Bindings& to, Label label,
                                                    ContextWord context) noexcept {
  if (Counter* const counter = to.counter(label.kind())) counter->count(false);
  if (label.has(Label::reported) && to.transmit.queue) {
    to.transmit.queue->add(transmit_entry(label, context), FI_ADDR_NOTAVAIL);
  }
}

}  // namespace

Router::Router(Worker& worker) : worker_(worker), queue_(worker) {
  worker.on_active(confirmation_handler,
                   [](ActiveMessage& question) { question.reply({}).detach(); });
  await_remote_writes();
}

void Router::collect() noexcept {
  for (;;) {
    const std::size_t count = queue_.drain(batch_);
    for (const Entry& entry : std::span(batch_).first(count)) route(entry);
    if (count < batch_.size()) return;
  }
}

void Router::finish_send(Peer peer, Label label, ContextWord context) {
  const std::scoped_lock held(lock_);
  stir();
  if (label.proof() != Proof::none) return route_transmit({.source = peer}, label, context);
  note_transmitted(*bindings_[label.endpoint()], label, context);
}

void Router::finish_peek(const Completion& found, Label label, ContextWord context) {
  const std::scoped_lock held(lock_);
  stir();
  route_receive({.context = context, .completion = found}, label);
}

void Router::route(const Entry& entry) noexcept {
  const Label label(entry.label);
  if (label.kind() >= Kind::send) {
    if (label.has(Label::recorded)) return route_part(entry, label);
    return route_transmit(entry.completion, label, entry.context);
  }
  if (label.kind() == Kind::remote_write) return route_remote_write(entry);
  if (label.kind() != Kind::none) route_receive(entry, label);
}

inline void Router::route_receive(const Entry& entry, Label label) noexcept {
  const Completion& message = entry.completion;
  const Bindings* to = bindings(label.endpoint());
  if (to == nullptr) [[unlikely]] {
    return keep_unclaimed(entry, label);
  }
  if (message.route.to != label.endpoint()) [[unlikely]] {
    const Bindings* const sharer = bindings(message.route.to);
    if (sharer != nullptr && sharer->receiver == label.endpoint()) to = sharer;
  }

  fi_cq_tagged_entry result = entry_of(message, label, entry.context);
  Counter* counter = to->counter(label.kind());
  bool reported = label.has(Label::reported) || !to->receive.selective;
  if (label.kind() == Kind::multi_receive) [[unlikely]] {
    result.buf = entry.bytes.data();
    result.len = entry.bytes.size();
    if (!entry.more) {
      result.flags = message.error ? result.flags | FI_MULTI_RECV : FI_MULTI_RECV;
      counter = nullptr;
      reported = true;
    }
  }
  if (counter != nullptr) counter->count(static_cast<bool>(message.error));
  CompletionQueue* const queue = to->receive.queue.get();
  if (queue == nullptr) return;
  if (message.error) [[unlikely]] {
    return queue->add_failure(result, message);
  }
  if (reported) queue->add(result, source_of(message, *to));
}

[[gnu::noinline]] void Router::route_transmit(const Completion& completion, Label label,
                                              ContextWord context) noexcept {
  const Bindings* const to = bindings(label.endpoint());
  if (to == nullptr || (label.proof() != Proof::none && ask_for_proof(completion, label, context)))
    return;
  // A peer that closes in order before it confirms a message has taken it, or would never have.
  if (!completion.error ||
      (label.proof() == Proof::asked_for && completion.error == Errc::peer_closed)) [[likely]] {
    return note_transmitted(*to, label, context);
  }
  if (Counter* const counter = to->counter(label.kind())) counter->count(true);
  if (to->transmit.queue)
    to->transmit.queue->add_failure(transmit_entry(label, context), completion);
}

// Returns false if there is no need. What is written to shared memory has been transmitted.
bool Router::ask_for_proof(const Completion& sent, Label label, ContextWord context) noexcept {
  if (sent.error || label.proof() == Proof::asked_for ||
      (label.proof() == Proof::of_transmission && sent.source.transport() == "shm")) {
    return false;
  }
  const Label confirming = label.with(Proof::asked_for);
  try {
    add(sent.source.call(confirmation_handler, {}, {}, {}), confirming, context);
  } catch (const std::bad_alloc&) {
    route_transmit({.error = std::make_error_code(std::errc::not_enough_memory)}, confirming,
                   context);
  }
  return true;
}

[[gnu::noinline]] void Router::keep_unclaimed(const Entry& entry, Label label) noexcept {
  try {
    unclaimed_.emplace_back(entry).label = label.word();
  } catch (...) {
    current_code();
  }
}

void Router::route_part(const Entry& entry, Label label) noexcept {
  auto* const record = std::bit_cast<Record*>(entry.context);
  if (!record->result.error) record->result = entry.completion;
  if (--record->parts > 0) return;
  const std::unique_ptr<Record> last_use(record);
  recorded_bytes_ -= cost_of(*record);
  route_transmit(record->result, label.without(Label::recorded), record->context);
}

void Router::await_remote_writes() {
  queue_.receive_many(notices_, 0, 0,
                      {.mask = any_tag,
                       .route = {remote_write_mailbox},
                       .label = Label(Kind::remote_write, offer::most_endpoints).word()});
}

void Router::route_remote_write(const Entry& entry) noexcept {
  const Completion& notice = entry.completion;
  try {
    if (!entry.more && !notice.error) await_remote_writes();
  } catch (...) {
    current_code();
  }
  const Bindings* const to = bindings(notice.route.to);
  if (!entry.more || notice.error || to == nullptr || !to->receive.queue) return;
  fi_cq_tagged_entry result = entry_of(notice, Label(entry.label), 0);
  result.len = std::exchange(result.tag, 0);
  to->receive.queue->add(result, source_of(notice, *to));
}

}  // namespace headway::libfabric
