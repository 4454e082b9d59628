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
#include "memory/buffer_pool.hpp"
#include "protocol/access.hpp"
#include "protocol/payload.hpp"
#include "protocol/posted_queue.hpp"

namespace headway::protocol {

struct Operation;

// Passes a completion to the user.
class CompletionTask : public engine::OwnedTask {
 public:
  Completion completion;
};

// Hears of an operation's end with the context held, in the middle of the protocol. It may finish
// operations that only watch, and must start none.
class Listener {
 public:
  Listener() = default;
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  virtual ~Listener() = default;
  virtual void on_finished(Operation& operation) noexcept = 0;
};

// Where a put, get or atomic goes.
struct Remote {
  RegionKey name = 0;
  RegionKey handle = 0;      // Of the very region, if it is carried.
  std::uint64_t offset = 0;  // Unless it is batched.
  std::uint64_t extent = 0;  // The end of its furthest piece.
  detail::AtomicStep step{};
  std::uint64_t round = 0;  // Counts flushes,
  std::uint32_t epoch = 0;  // and this fences.
  bool may_be_mapped = false;
  bool by_requests = false;  // The adapter could not carry it.
  bool batched = false;      // Its extras have its pieces and their offsets.
  bool notifies = false;     // Its completion describes a notification that has yet to be sent.
};

// What an active message, call or reply has beside its payload.
struct Active {
  std::uint64_t ticket = 0;  // Its own, while it waits to hear from the peer.
  std::uint64_t replies_to = 0;
  base::Bytes header{};  // While it is queued.
};

// Kept apart because matching among many receives slows with their size. Once an operation has
// this, it keeps it between uses. A listener may keep it in a list.
struct Details : base::ListNode<> {
  explicit Details(Operation& owner) noexcept : operation(owner) {}

  Operation& operation;
  Listener* listener = nullptr;  // These three count only if it is `listened`.
  std::uint64_t context = 0;
  std::uint64_t label = 0;
  Remote remote;
  Active active;
  memory::Place place;  // Where the adapter is to write a send.
};

using DeadlineOrder = std::multimap<base::Time, Operation*>;

// What few operations need, kept apart so that the rest stay small and never allocate.
struct Extras {
  std::vector<base::MutableBytes> pieces;
  std::vector<std::uint64_t> offsets;
  memory::Buffer copy;                    // Of a header or reply that could not leave at once.
  std::unique_ptr<memory::Pin> exposure;  // Of a receive's buffer, until it finishes.
  std::unique_ptr<Listener> helper;
  std::optional<DeadlineOrder::iterator> deadline;
  std::unique_ptr<CompletionTask> callback;
  Message* claim_into = nullptr;
};

// One send, receive, access or wait. It is in at most one queue, which its stage names. Its
// Request, or else its listener or the worker, recycles it.
struct Operation : detail::Outcome, Posted {
  enum class Stage : std::uint8_t {
    idle,            // In no queue: being started, or finished.
    queued,          // A send that has not left.
    announced,       // A send whose envelope has.
    streaming,       // A send that was accepted.
    posted,          // A receive, probe or claim that has not matched.
    landing,         // A receive or call whose data is on its way.
    draining,        // A `receive_many` that waits only for its portions.
    watching,        // A wait for something to happen.
    active_queued,   // An active message, call or reply that has not left.
    unanswered,      // One that has, and waits to hear from the peer.
    access_queued,   // An access that has not been issued, or not all of it.
    accessing,       // One that has, as requests.
    access_carried,  // One that has, to the adapter.
  };
  enum class Purpose : std::uint8_t {
    receive = 0,
    receive_many,
    probe,
    claim,
    send,
    synchronous_send,
    notification,  // What is left of a put. Its own size is kept in `bytes_left`.
    active,
    call,
    reply,
    put,
    get,
    atomic,
    flush,
    watch,
    close
  };
  // Reasons why finishing or recycling it takes more than the usual.
  enum Flag : std::uint8_t {
    awaited = 1,
    detached = 2,
    has_extras = 4,
    failed = 8,
    listened = 16,
    in_queue = 32,  // Its listener is an EntryQueue.
  };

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
  std::unique_ptr<Details> details;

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

  [[nodiscard]] bool is_plain_queued_receive() const noexcept {
    return purpose == Purpose::receive && flags == (listened | in_queue);
  }

  // Throws bad_alloc. The next three, and `listen`, need it.
  void need_details() {
    if (!details) details = std::make_unique<Details>(*this);
  }
  [[nodiscard]] std::uint64_t context() const noexcept { return details->context; }
  [[nodiscard]] Remote& remote() const noexcept { return details->remote; }
  [[nodiscard]] Active& active() const noexcept { return details->active; }
  [[nodiscard]] bool is_access() const noexcept {
    return purpose >= Purpose::put && purpose <= Purpose::atomic;
  }
  [[nodiscard]] bool is_active() const noexcept {
    return purpose >= Purpose::active && purpose <= Purpose::reply;
  }
  [[nodiscard]] Rights right_needed() const noexcept {
    return purpose == Purpose::put   ? Rights::write
           : purpose == Purpose::get ? Rights::read
                                     : Rights::atomic;
  }
  // Whether nobody will learn how it ended.
  [[nodiscard]] bool is_unobserved() const noexcept {
    return (flags & detached) != 0 && !(extras && extras->callback);
  }

  void listen(Listener& its_listener, std::uint64_t its_context) noexcept {
    details->listener = &its_listener;
    details->context = its_context;
    flags |= listened;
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
  [[nodiscard]] Operation* last() const noexcept { return static_cast<Operation*>(list_.last()); }
  Operation* pop_front() noexcept { return static_cast<Operation*>(list_.pop_front()); }
  void push_back(Operation& operation, Operation::Stage stage) noexcept {
    operation.stage = stage;
    list_.push_back(operation);
  }
  void push_front(Operation& operation, Operation::Stage stage) noexcept {
    operation.stage = stage;
    list_.push_front(operation);
  }
  template <class Visit>
  void for_each(Visit visit) const {
    list_.for_each([&](Posted& posted) { visit(static_cast<Operation&>(posted)); });
  }
  static void erase(Operation& operation) noexcept {
    base::IntrusiveList<Posted>::erase(operation);
  }

 private:
  base::IntrusiveList<Posted> list_;
};

}  // namespace headway::protocol
