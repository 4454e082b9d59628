#include <headway/verbs.hpp>

#include <fmt/core.h>

#include "transport/verbs/events.hpp"
#include "worker/engine_api/access.hpp"

namespace headway {

struct detail::VerbsDeviceEventsState {
  VerbsDeviceEventsState(Context& context, ibv_context& device)
      : channel(context, source_of(device)) {}

  static EventSource<ibv_async_event> source_of(ibv_context& device) {
    const auto library = transport::verbs::Library::load();
    return {.descriptor = device.async_fd,
            .fetch = [library, &device]() -> std::optional<ibv_async_event> {
              ibv_async_event event{};
              if (!take_device_event(*library, device, event)) return std::nullopt;
              return event;
            },
            .name = fmt::format("events of {}", library->ibv.get_device_name(device.device))};
  }

  EventChannel<ibv_async_event> channel;
};

VerbsDeviceEvents::VerbsDeviceEvents(Context& context, ibv_context& device)
    : state_(std::make_shared<detail::VerbsDeviceEventsState>(context, device)) {}

Subscription VerbsDeviceEvents::subscribe(Function<void(const ibv_async_event&)> handler) const {
  worker::require_present(state_ != nullptr, "adaptor");
  return state_->channel.subscribe(std::move(handler));
}

std::size_t VerbsDeviceEvents::poll() const noexcept { return state_ ? state_->channel.poll() : 0; }

}  // namespace headway
