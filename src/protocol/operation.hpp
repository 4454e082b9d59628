#pragma once

#include <headway/detail/entry.hpp>
#include <headway/message.hpp>
#include <headway/request.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/clock.hpp"
#include "engine/context.hpp"
#include "protocol/payload.hpp"
#include "protocol/posted_queue.hpp"

// The library's way into the public classes.
struct headway::detail::Access {
  static Peer peer(PeerSlot* slot, std::uint64_t generation) noexcept {
    Peer peer;
    peer.slot_ = slot;
    peer.generation_ = generation;
    return peer;
  }
  static PeerSlot* slot(Peer peer) noexcept { return peer.slot_; }
  static std::uint64_t generation(Peer peer) noexcept { return peer.generation_; }

  static Request request(Outcome* outcome) noexcept { return Request(outcome); }
  static Outcome* outcome(const Request& request) noexcept { return request.outcome_; }

  // `message` must be empty.
  static void fill(Message& message, Peer source, std::uint64_t ticket) noexcept {
    message.source_ = source;
    message.ticket_ = ticket;
  }
};

namespace headway::protocol {

struct Operation;

// Passes a completion to the user.
class CompletionTask : public engine::Task {
 public:
  Completion completion;
};

using DeadlineOrder = std::multimap<base::Time, Operation*>;

// What few operations need, kept apart so that the rest stay small and never allocate.
struct Extras {
  std::vector<base::MutableBytes> pieces;
  std::optional<DeadlineOrder::iterator> deadline;
  std::unique_ptr<CompletionTask> callback;
  Message* claim_into = nullptr;
};

// One send, receive or wait. It is in at most one queue, which its stage names. Its Request, or
// the worker once that has let go, recycles it.
struct Operation : detail::Outcome, Posted {
  enum class Stage : std::uint8_t {
    idle,       // In no queue: being started, or finished.
    queued,     // A send that has not left.
    announced,  // A send whose envelope has.
    streaming,  // A send that was accepted.
    posted,     // A receive, probe or claim that has not matched.
    landing,    // A receive whose data is on its way.
    watching,   // A wait for something to happen to a connection.
  };
  enum class Purpose : std::uint8_t {
    receive = 0,
    probe,
    claim,
    send,
    synchronous_send,
    watch,
    close
  };
  // Reasons why finishing or recycling it takes more than the usual.
  enum Flag : std::uint8_t { awaited = 1, detached = 2, has_extras = 4, failed = 8 };

  Payload payload;
  Stage stage = Stage::idle;
  Purpose purpose = Purpose::receive;
  std::uint8_t flags = 0;
  bool dated = false;            // Posting a receive reads no clock, so `since` may be set later.
  bool truncated = false;        // Of a receive that is landing.
  detail::Home* home = nullptr;  // Null for the shared failures, which belong to no worker.

  // For a send, `pattern.source` is where it goes. These two describe a rendezvous.
  std::uint64_t transfer = 0;
  std::size_t bytes_left = 0;
  std::unique_ptr<Extras> extras;
  Operation* next_spare = nullptr;
  base::Time since;

  // For one that is new or spare.
  void begin(detail::Home* owner, Purpose new_purpose) noexcept {
    done.store(false, std::memory_order_relaxed);
    home = owner;
    purpose = new_purpose;
    flags = 0;  // As they are, but then these bytes are one store.
    dated = false;
  }
  void date(base::Time now) noexcept {
    if (!std::exchange(dated, true)) since = now;
  }
  [[nodiscard]] bool is_plain_receive() const noexcept {
    return (static_cast<std::uint8_t>(purpose) | flags) ==
           static_cast<std::uint8_t>(Purpose::receive);
  }

  Extras& need_extras() {
    if (!extras) extras = std::make_unique<Extras>();
    flags |= has_extras;
    return *extras;
  }
};

// Threads operations through the node that a posted receive uses.
class OperationQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return list_.empty(); }
  [[nodiscard]] std::size_t count() const noexcept { return list_.count(); }
  [[nodiscard]] Operation* first() const noexcept { return static_cast<Operation*>(list_.first()); }
  Operation* pop_front() noexcept { return static_cast<Operation*>(list_.pop_front()); }
  void push_back(Operation& operation, Operation::Stage stage) noexcept {
    operation.stage = stage;
    list_.push_back(operation);
  }
  template <class Visit>
  void for_each(Visit visit) const {
    list_.for_each([&](const Posted& posted) { visit(static_cast<const Operation&>(posted)); });
  }
  static void erase(Operation& operation) noexcept {
    base::IntrusiveList<Posted>::erase(operation);
  }

 private:
  base::IntrusiveList<Posted> list_;
};

}  // namespace headway::protocol
