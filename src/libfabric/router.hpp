#pragma once

#include <headway/completion_queue.hpp>
#include <headway/engine/context.hpp>
#include <headway/worker.hpp>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "boundary.hpp"
#include "label.hpp"
#include "wait_descriptor.hpp"

namespace headway::libfabric {

class AddressVector;
class CompletionQueue;
class Counter;

// Where one endpoint's results go. It does not change once the endpoint is enabled.
struct Bindings {
  struct Outlet {
    Use<CompletionQueue> queue;
    bool selective = false;
  };

  // Null if none is bound for `kind`.
  [[nodiscard]] Counter* counter(Kind kind) const noexcept {
    return counters[static_cast<std::size_t>(kind)].get();
  }

  Outlet transmit;
  Outlet receive;
  std::array<Use<Counter>, kind_count> counters;
  Use<AddressVector> addresses;
  EndpointId receiver = 0;
  bool gives_sources = false;
};

// For an operation that has several parts, or whose data was copied. The last part frees it.
struct Record {
  ContextWord context = 0;
  std::vector<std::byte> copy{};
  std::size_t parts = 0;
  Completion result{};
};

// Takes a domain's results from its worker to its completion queues and counters. That happens when
// the program looks at any of them. Only the proof of a send, and CQ data of writes beyond what the
// worker will hold, wait for that.
//
// Its lock guards those queues and counters too. No callback of the worker's takes it.
class Router {
 public:
  explicit Router(Worker& worker);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;
  // After the worker.
  ~Router();

  // Biased, so that one thread pays no locked instruction. It is recursive.
  [[nodiscard]] Context& lock() noexcept { return lock_; }

  // These take the lock if they need it.
  EndpointId take_id();
  // Cancels its operations without a trace, and refuses what is still sent to it.
  void give_back(EndpointId id) noexcept;
  // Null for none. A shared receive context borrows those of one of its endpoints.
  void set_bindings(EndpointId id, const Bindings* bindings) noexcept;

  void add(Request&& request, Label label, ContextWord context) {
    queue_.add(std::move(request), context, label.word());
  }
  // For an operation that the program will not ask after, and so might never look at a queue.
  void add_unnoticed(Request&& request, Label label, ContextWord context) {
    const std::scoped_lock held(lock_);
    collect_if_many();
    add(std::move(request), label, context);
  }
  // Calls `start(record, index)` for each part's request. Gives -FI_EAGAIN, and starts nothing,
  // while too many copies wait.
  template <class Start>
  int add_recorded(Record record, std::size_t parts, Label label, Start start);
  // For operations that are over already.
  void finish_send(Peer peer, Label label, ContextWord context);
  void finish_peek(const Completion& found, Label label, ContextWord context);
  [[nodiscard]] headway::CompletionQueue& queue() noexcept { return queue_; }

  // Returns whether `ready`, which is called with the lock held, became true in time.
  template <class Ready>
  bool wait(Deadline deadline, Ready ready);

  // The rest are called with the lock held. This polls the worker if it has no result.
  void collect() noexcept;
  // The same, but the usual result for `reader`, a receive that needs nothing else done, is first
  // offered to `take`, which returns whether it did.
  template <class Take>
  void collect_for(const CompletionQueue& reader, Take take) noexcept;
  // After a change that did not come from `collect`: wakes those who wait.
  void stir() noexcept {
    if (awaited_) [[unlikely]] {
      wake();
    }
  }
  // For fi_trywait. Unless `ready`, has `descriptor` raised by whatever happens next.
  template <class Ready>
  bool may_sleep(const WaitDescriptor& descriptor, Ready ready);
  void forget(const WaitDescriptor& descriptor) noexcept;

 private:
  using Entry = headway::CompletionQueue::Entry;

  // Past this, injects wait. It is far more than a peer's budget, so that many small sends can be
  // started before their receives.
  static constexpr std::size_t most_recorded_bytes = std::size_t{64} << 20U;

  static std::size_t cost_of(const Record& record) noexcept {
    return record.copy.size() + sizeof record;
  }
  [[nodiscard]] const Bindings* bindings(EndpointId id) const noexcept {
    return id < bindings_.size() ? bindings_[id] : nullptr;
  }
  void collect_if_many() noexcept {
    if (queue_.size() >= batch_.size() || recorded_bytes_ > most_recorded_bytes) collect();
  }
  void route(const Entry& entry) noexcept;
  void route_receive(const Entry& entry, Label label) noexcept;
  void route_transmit(const Completion& completion, Label label, ContextWord context) noexcept;
  void keep_unclaimed(const Entry& entry, Label label) noexcept;
  void route_part(const Entry& entry, Label label) noexcept;
  void route_remote_write(const Entry& entry) noexcept;
  bool ask_for_proof(const Completion& sent, Label label, ContextWord context) noexcept;
  void await_remote_writes();
  void wake() noexcept;
  void arm(const WaitDescriptor& descriptor);

  Worker& worker_;
  Context lock_{{.name = "libfabric domain"}};
  headway::CompletionQueue queue_;
  std::vector<const Bindings*> bindings_;  // By id.
  std::deque<EndpointId> free_ids_;        // Used last, since peers may still have their names.
  std::vector<Entry> unclaimed_;  // Receives of a shared context that has no endpoint just now.
  std::size_t recorded_bytes_ = 0;
  bool awaited_ = false;  // Someone may wait for the queue to have an entry.

  std::mutex armed_mutex_;  // For the next two. Taken after the lock, and by a callback.
  std::vector<const WaitDescriptor*> armed_;
  bool watching_ = false;

  std::array<Entry, 48> batch_;            // More than one poll of shared memory brings.
  std::array<std::byte, 1024> notices_{};  // They are empty, but each needs a byte of room.
};

// Where a write's CQ data goes. Its tag is the size of the write.
inline constexpr Mailbox remote_write_mailbox = mailbox_of(offer::most_endpoints, false);

// The completion entry of a message.
inline fi_cq_tagged_entry entry_of(const Completion& message, Label label,
                                   ContextWord context) noexcept {
  return {.op_context = std::bit_cast<void*>(context),
          .flags = flags_of(label.kind()) | (message.immediate ? FI_REMOTE_CQ_DATA : 0),
          .len = std::min(message.size, label.capacity()),
          .data = message.immediate.value_or(0),
          .tag = message.tag};
}

template <class Take>
[[gnu::always_inline]] inline void Router::collect_for(const CompletionQueue& reader,
                                                       Take take) noexcept {
  const std::size_t count = queue_.drain(batch_);
  for (const Entry& entry : std::span(batch_).first(count)) {
    const Label label(entry.label);
    const Bindings* const to =
        label.kind() == Kind::tagged_receive ? bindings(label.endpoint()) : nullptr;
    if (to == nullptr || to->receive.queue.get() != &reader || entry.completion.error ||
        entry.completion.route.to != label.endpoint() ||
        to->counter(Kind::tagged_receive) != nullptr ||
        (to->receive.selective && !label.has(Label::reported)) ||
        !take(entry_of(entry.completion, label, entry.context))) {
      route(entry);
    }
  }
  if (count == batch_.size()) collect();
}

template <class Start>
int Router::add_recorded(Record record, std::size_t parts, Label label, Start start) {
  const std::scoped_lock held(lock_);
  collect_if_many();
  if (recorded_bytes_ > most_recorded_bytes) return -FI_EAGAIN;
  auto kept = std::make_unique<Record>(std::move(record));
  try {
    for (; kept->parts < parts; ++kept->parts) {
      add(start(*kept, kept->parts), label.with(Label::recorded), word_of(kept.get()));
    }
  } catch (const std::bad_alloc&) {
    if (kept->parts == 0) throw;
    kept->result.error = std::make_error_code(std::errc::not_enough_memory);
  }
  recorded_bytes_ += cost_of(*kept.release());
  return 0;
}

template <class Ready>
bool Router::wait(Deadline deadline, Ready ready) {
  for (bool over = false;;) {
    Request readiness;
    {
      const std::scoped_lock held(lock_);
      collect();
      if (ready()) return true;
      if (over) return false;
      // Under the lock, so that no other thread can take an entry before this has seen it.
      readiness = queue_.ready();
      awaited_ = true;
    }
    const std::optional<Completion> result = readiness.wait_until(deadline);
    over = !result || result->error || Deadline::Clock::now() >= deadline.time();
  }
}

template <class Ready>
bool Router::may_sleep(const WaitDescriptor& descriptor, Ready ready) {
  descriptor.require();
  const std::scoped_lock held(lock_);
  collect();
  if (ready()) return false;
  arm(descriptor);
  return true;
}

}  // namespace headway::libfabric
