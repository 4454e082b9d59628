// What the layer knows. Take the registry's lock before a device's, never after.
#pragma once

#include "verbs/strict/strict.hpp"

#include <rdma/rdma_cma.h>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <sstream>
#include <thread>
#include <unordered_map>

namespace headway::test::strict {

[[noreturn]] void end_process(const std::string& reason);

// Ends the process unless the rule `holds`. The parts, joined, say what was done wrong.
template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (holds) [[likely]] {
    return;
  }
  std::ostringstream reason;
  (reason << ... << parts);
  end_process(reason.str());
}

struct WorkQueue;
struct QueuePair;

// A posted work request. The device gets its address as the id, since a failed completion says
// nothing else about what it was for.
struct Ticket {
  std::uint64_t id = 0;  // The program's.
  WorkQueue* queue = nullptr;
  Work work = Work::receive;
};

struct CompletionQueue {
  ibv_cq* real = nullptr;
  std::size_t owed = 0;  // The most completions that it could be asked to hold now.
  unsigned unacknowledged = 0;
  bool broken = false;
  // Destroyed queues, whose tickets may still be in it.
  std::vector<std::shared_ptr<WorkQueue>> retired{};
};

// A send queue uses its tickets as a ring, and a receive queue in any order.
struct WorkQueue {
  WorkQueue(Work work, std::uint32_t depth, std::uint32_t most_pieces, ibv_pd* its_domain);

  std::vector<Ticket> tickets;
  std::vector<Ticket*> spare;  // Of a receive queue.
  std::size_t oldest = 0;      // Of a send queue.
  std::size_t outstanding = 0;
  std::size_t unsignalled = 0;  // In a row, up to the newest.
  std::uint32_t max_pieces;
  ibv_pd* domain;
  CompletionQueue* completions = nullptr;  // Null for a shared queue that nothing has used yet.
  bool destroyed = false;
};

struct QueuePair {
  ibv_qp* real = nullptr;
  std::shared_ptr<WorkQueue> sends{};
  std::shared_ptr<WorkQueue> receives{};  // Null with a shared queue.
  std::uint32_t max_inline = 0;
  bool signals_all = false;
  ibv_qp_state state = IBV_QPS_RESET;  // As last asked for.
  unsigned read_depth = 0;
  bool flushing = false;  // After an injected failure, nothing may succeed.
};

struct MemoryRegion {
  Registration registration;
  ibv_pd* domain = nullptr;
};

struct WorkFault {
  Work work;
  int code;  // An errno or a completion's status.
};

// Makes a context's event descriptor readable for injected events too, by putting an epoll
// descriptor in its place.
class EventSource {
 public:
  explicit EventSource(ibv_context& context);
  EventSource(const EventSource&) = delete;
  EventSource& operator=(const EventSource&) = delete;
  ~EventSource();

  void inject(const ibv_async_event& event);
  [[nodiscard]] std::size_t injected() const { return injected_.size(); }
  std::optional<ibv_async_event> take_injected();
  // The kernel too drops the unread events of an object that is destroyed.
  void forget(const void* object);
  // As ibv_get_async_event, which is `get`.
  int take_real(int (*get)(ibv_context*, ibv_async_event*), ibv_async_event* event);
  // Runs `call` with the real descriptor in its place. Making any queue hands that to the kernel.
  template <class Call>
  auto with_real(Call call) {
    context_.async_fd = real_;
    const auto result = call();
    context_.async_fd = both_;
    return result;
  }

  // Headway closes the descriptor that it sees in a forked child. This closes those behind it.
  static void close_hidden_descriptors();

 private:
  void silence_if_empty();

  ibv_context& context_;
  int real_;
  int bell_;
  int both_;
  std::deque<ibv_async_event> injected_;
};

// One open context.
struct Device {
  Device(ibv_context& opened, Machine its_machine);

  ibv_context& context;
  const std::string name;
  const Machine machine;  // Only what applies to this device.
  const ibv_context_ops real_ops;
  const bool iwarp;
  const unsigned generation;
  ibv_device_attr limits{};
  std::uint32_t max_message = 0;

  std::mutex mutex;  // For all below.
  std::optional<EventSource> events;
  std::atomic<bool> dead = false;
  std::set<ibv_pd*> domains;
  std::set<ibv_comp_channel*> channels;
  std::unordered_map<std::uint32_t, MemoryRegion> regions;  // By local key.
  std::unordered_map<ibv_cq*, CompletionQueue> completion_queues;
  std::unordered_map<ibv_srq*, std::shared_ptr<WorkQueue>> shared_queues;
  std::unordered_map<std::uint32_t, QueuePair> queue_pairs;  // By number.
  std::optional<WorkFault> completion_fault;
  std::optional<WorkFault> post_fault;

  void add_objects_to(Live& live) const;
};

// What `objects` knows of `key`, which must not have been destroyed.
template <class Map>
auto& known(Map& objects, const typename Map::key_type& key, const char* kind) {
  const auto found = objects.find(key);
  require(found != objects.end(), "a ", kind, " is used after its destruction");
  return found->second;
}

// An asynchronous event that awaits its acknowledgement.
struct FetchedEvent {
  ibv_context* context;
  ibv_async_event event;
  bool injected;
  std::thread::id reader;
};

// The objects of this process. A forked child starts with none.
struct Objects {
  Objects* inherited = nullptr;  // Kept only so that it is not reported as a leak.
  std::vector<std::unique_ptr<Device>> devices{};
  std::vector<FetchedEvent> device_events{};
  std::set<rdma_event_channel*> channels{};
  std::set<rdma_cm_id*> ids{};
  std::map<rdma_cm_event*, rdma_cm_id*> manager_events{};  // With the id that each holds up.
  std::map<std::string, std::size_t> set_up_calls{};
};

// Holds the lock over all that is not one device's.
class Registry {
 public:
  Registry();

  struct Controls {
    Machine machine;
    bool fork_init_called = false;
    std::uint64_t earlier_registrations = 0;
    std::map<ibv_device*, ibv_transport_type> disguised;  // With what they really are.
    std::optional<CallFault> fault;
    std::size_t failures = 0;
  };

  // What applies to `device`.
  [[nodiscard]] Machine machine_of(const ibv_device& device) const;

 private:
  std::unique_lock<std::mutex> lock_;

 public:
  Controls& controls;
  Objects& objects;
};

// The number of forks that led to this process.
unsigned generation();

// The totals behind `counts()`. Change them with `count`.
extern Counts totals;
inline void count(std::uint64_t& total) {
  std::atomic_ref(total).fetch_add(1, std::memory_order_relaxed);
}

// Counts a set-up call. If it is to fail, sets errno and returns that; otherwise zero.
int injected_error(const char* call, ibv_context* context = nullptr);

// Has the inline operations of `device` checked, and lets `device_of` find it.
void patch(Device& device);
// Null for a context that was opened behind the layer's back, as librdmacm's are.
Device* device_of(ibv_context* context);

// Moves it to the error state, as the adapter would. Needs its device's lock.
void break_queue_pair(QueuePair& pair);
// The queue pair, shared queue or completion queue that `event` is about, or null.
const void* object_of(const ibv_async_event& event);
// Destroying `object` would block until they were.
void require_events_acknowledged(const void* object, const char* kind);
// The limits of any context, as altered.
ibv_device_attr limits_of(ibv_context* context);

}  // namespace headway::test::strict
