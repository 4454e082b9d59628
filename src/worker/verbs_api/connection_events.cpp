#include <headway/verbs.hpp>

#include <cstdint>

#include "transport/verbs/events.hpp"
#include "worker/engine_api/access.hpp"

namespace headway {
namespace detail {

// Reads a connection manager's channel, and keeps the event being routed. Under the context.
class ManagerReader {
 public:
  explicit ManagerReader(rdma_event_channel& channel) : channel_(channel) {}

  static std::uint64_t key_of(const rdma_cm_id* id) noexcept {
    return reinterpret_cast<std::uintptr_t>(id);
  }

  // It finds nothing before this, so that no event is dropped as stale.
  void start() noexcept { started_ = true; }

  bool fetch() {
    delivered_ = false;
    return started_ && take_manager_event(*library_, channel_, current_);
  }

  // Another thread may have destroyed the id, so only its address is used. No new id can be
  // mistaken for it: subscribing waits for the context.
  [[nodiscard]] std::uint64_t key() const noexcept {
    return key_of(is_request() ? current_.event.listen_id : current_.event.id);
  }

  const rdma_cm_event& deliver() noexcept {
    delivered_ = true;
    return current_.event;
  }

  // Only now is it known whether a request was taken: its subscriber may leave at the last moment.
  void finish() const noexcept {
    if (is_request() && !delivered_) refuse_request(*library_, *current_.event.id);
  }

 private:
  [[nodiscard]] bool is_request() const noexcept {
    return current_.event.event == RDMA_CM_EVENT_CONNECT_REQUEST;
  }

  const std::shared_ptr<transport::verbs::Library> library_ = transport::verbs::Library::load();
  rdma_event_channel& channel_;
  transport::verbs::ManagerEvent current_;
  bool started_ = false;
  bool delivered_ = false;
};

struct VerbsConnectionEventsState {
  const rdma_event_channel* native;
  EventChannel<ManagerReader*> channel;
  // For no id. It keeps the channel read while nobody subscribes, so that requests are rejected.
  Subscription standing{};
};

}  // namespace detail

using detail::ManagerReader;

VerbsConnectionEvents::VerbsConnectionEvents(Context& context, rdma_event_channel& channel) {
  const auto reader = std::make_shared<ManagerReader>(channel);
  EventSource<ManagerReader*> source{
      .descriptor = channel.fd,
      .fetch = [reader] { return reader->fetch() ? std::optional(reader.get()) : std::nullopt; },
      .acknowledge = &ManagerReader::finish,
      .id = &ManagerReader::key,
      .name = "connection events"};
  state_ = std::make_shared<detail::VerbsConnectionEventsState>(detail::VerbsConnectionEventsState{
      .native = &channel, .channel = {context, std::move(source)}});
  const Hold hold = context.hold();
  state_->standing =
      state_->channel.subscribe(ManagerReader::key_of(nullptr), [](ManagerReader*) {});
  reader->start();
}

Subscription VerbsConnectionEvents::subscribe(const rdma_cm_id& id,
                                              Function<void(const rdma_cm_event&)> handler) const {
  worker::require_present(state_ != nullptr, "adaptor");
  worker::require_present(static_cast<bool>(handler), "handler");
  if (id.channel != state_->native) {
    throw Error(Errc::bad_argument, "the id reports to another event channel");
  }
  return state_->channel.subscribe(
      ManagerReader::key_of(&id),
      [call = std::move(handler)](ManagerReader* reader) mutable { call(reader->deliver()); });
}

std::size_t VerbsConnectionEvents::poll() const noexcept {
  return state_ ? state_->channel.poll() : 0;
}

}  // namespace headway
