// Completion events and asynchronous events: their acknowledgement, and their injection.
#include "verbs/strict/hooks.hpp"
#include "verbs/strict/state.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace headway::test::strict {
namespace {

// A forked child reads this without a lock. Zero marks a free place.
std::array<std::atomic<int>, 4096> hidden_descriptors{};

void replace_hidden(int before, int after) {
  for (std::atomic<int>& place : hidden_descriptors) {
    int expected = before;
    if (place.compare_exchange_strong(expected, after)) return;
  }
  end_process("this layer cannot follow so many open devices");
}

enum class Subject { queue_pair, completion_queue, shared_queue, device };

Subject subject_of(ibv_event_type type) {
  switch (type) {
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED: return Subject::queue_pair;
    case IBV_EVENT_CQ_ERR: return Subject::completion_queue;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED: return Subject::shared_queue;
    default: return Subject::device;
  }
}

bool breaks(const ibv_async_event& event, const ibv_qp& pair) {
  switch (event.event_type) {
    case IBV_EVENT_DEVICE_FATAL: return true;
    case IBV_EVENT_CQ_ERR:
      return pair.send_cq == event.element.cq || pair.recv_cq == event.element.cq;
    case IBV_EVENT_SRQ_ERR: return pair.srq == event.element.srq;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR: return &pair == event.element.qp;
    default: return false;
  }
}

std::size_t raise_in(Device& device, ibv_event_type type) {
  std::size_t raised = 0;
  const auto raise = [&](decltype(ibv_async_event::element) element) {
    device.events->inject({element, type});
    ++raised;
  };
  switch (subject_of(type)) {
    case Subject::queue_pair:
      for (const auto& [number, pair] : device.queue_pairs) raise({.qp = pair.real});
      break;
    case Subject::completion_queue:
      for (const auto& [queue, state] : device.completion_queues) raise({.cq = queue});
      break;
    case Subject::shared_queue:
      for (const auto& [queue, state] : device.shared_queues) raise({.srq = queue});
      break;
    case Subject::device: raise({.port_num = 1}); break;
  }
  if (type == IBV_EVENT_DEVICE_FATAL) device.dead = true;
  if (type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR) {
    for (auto& [queue, state] : device.completion_queues) state.broken = true;
  }
  return raised;
}

int get_async_event(ibv_context* context, ibv_async_event* event) {
  bool injected = false;
  if (Device* const device = device_of(context)) {
    const std::scoped_lock lock(device->mutex);
    if (const std::optional<ibv_async_event> next = device->events->take_injected()) {
      *event = *next;
      injected = true;
      // Not sooner, so that the event is sure to come before the flushes that it explains.
      for (auto& [number, pair] : device->queue_pairs) {
        if (breaks(*event, *pair.real)) break_queue_pair(pair);
      }
    } else if (device->events->take_real(export_behind<get_async_event>, event) != 0) {
      return -1;
    }
  } else if (real<get_async_event>(context, event) != 0) {
    return -1;
  }
  Registry().objects.device_events.push_back(
      {context, *event, injected, std::this_thread::get_id()});
  return 0;
}

void ack_async_event(ibv_async_event* event) {
  const Registry registry;
  std::vector<FetchedEvent>& events = registry.objects.device_events;
  // A port's event does not name its context, so prefer one that this thread fetched.
  auto found = events.end();
  for (auto other = events.begin(); other != events.end(); ++other) {
    if (other->event.event_type != event->event_type) continue;
    if (object_of(other->event) != object_of(*event)) continue;
    if (found == events.end() || other->reader == std::this_thread::get_id()) found = other;
  }
  require(found != events.end(), "an event is acknowledged twice");
  if (!found->injected) real<ack_async_event>(event);
  events.erase(found);
}

int get_cq_event(ibv_comp_channel* channel, ibv_cq** queue, void** owner) {
  if (real<get_cq_event>(channel, queue, owner) != 0) return -1;
  if (Device* const device = device_of(channel->context)) {
    const std::scoped_lock lock(device->mutex);
    ++known(device->completion_queues, *queue, "completion queue").unacknowledged;
  }
  return 0;
}

void ack_cq_events(ibv_cq* queue, unsigned events) {
  if (Device* const device = device_of(queue->context)) {
    const std::scoped_lock lock(device->mutex);
    unsigned& owed = known(device->completion_queues, queue, "completion queue").unacknowledged;
    require(events <= owed, "a completion event is acknowledged twice");
    owed -= events;
  }
  real<ack_cq_events>(queue, events);
}

}  // namespace

EventSource::EventSource(ibv_context& context)
    : context_(context),
      real_(context.async_fd),
      bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      both_(epoll_create1(EPOLL_CLOEXEC)) {
  require(bell_ >= 0 && both_ >= 0, "this layer has run out of descriptors");
  fcntl(real_, F_SETFL, O_NONBLOCK);
  for (const int descriptor : {real_, bell_}) {
    epoll_event readable{.events = EPOLLIN, .data = {}};
    require(epoll_ctl(both_, EPOLL_CTL_ADD, descriptor, &readable) == 0,
            "this layer cannot watch a device's events");
    replace_hidden(0, descriptor);
  }
  context_.async_fd = both_;
}

EventSource::~EventSource() {
  context_.async_fd = real_;
  replace_hidden(real_, 0);
  replace_hidden(bell_, 0);
  close(both_);
  close(bell_);
}

void EventSource::inject(const ibv_async_event& event) {
  injected_.push_back(event);
  eventfd_write(bell_, 1);
}

std::optional<ibv_async_event> EventSource::take_injected() {
  if (injected_.empty()) return std::nullopt;
  const ibv_async_event event = injected_.front();
  injected_.pop_front();
  silence_if_empty();
  return event;
}

void EventSource::forget(const void* object) {
  const auto concerns = [&](const ibv_async_event& event) { return object_of(event) == object; };
  if (std::erase_if(injected_, concerns) > 0) silence_if_empty();
}

int EventSource::take_real(int (*get)(ibv_context*, ibv_async_event*), ibv_async_event* event) {
  require((fcntl(both_, F_GETFL) & O_NONBLOCK) != 0,
          "a device's events are read through a descriptor that can block");
  return with_real([&] { return get(&context_, event); });
}

void EventSource::close_hidden_descriptors() {
  for (std::atomic<int>& place : hidden_descriptors) {
    if (place.load(std::memory_order_relaxed) != 0) close(place.exchange(0));
  }
}

void EventSource::silence_if_empty() {
  eventfd_t rings = 0;
  if (injected_.empty()) eventfd_read(bell_, &rings);
}

const void* object_of(const ibv_async_event& event) {
  switch (subject_of(event.event_type)) {
    case Subject::queue_pair: return event.element.qp;
    case Subject::completion_queue: return event.element.cq;
    case Subject::shared_queue: return event.element.srq;
    case Subject::device: break;
  }
  return nullptr;
}

void require_events_acknowledged(const void* object, const char* kind) {
  const Registry registry;
  for (const FetchedEvent& fetched : registry.objects.device_events) {
    require(object_of(fetched.event) != object, "a ", kind,
            " is destroyed with an event that was never acknowledged");
  }
}

std::size_t raise_event(std::string_view device, ibv_event_type type) {
  const Registry registry;
  std::size_t raised = 0;
  for (const auto& open : registry.objects.devices) {
    if (!device.empty() && open->name != device) continue;
    const std::scoped_lock lock(open->mutex);
    raised += raise_in(*open, type);
  }
  return raised;
}

std::span<const Hook> event_hooks() {
  static constexpr std::array hooks{
      hook<get_async_event>("ibv_get_async_event"), hook<ack_async_event>("ibv_ack_async_event"),
      hook<get_cq_event>("ibv_get_cq_event"), hook<ack_cq_events>("ibv_ack_cq_events")};
  return hooks;
}

}  // namespace headway::test::strict
