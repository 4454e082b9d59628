#include <headway/engine/watch.hpp>

#include <fmt/core.h>

#include "worker/engine_api/states.hpp"

namespace headway {
namespace {

using detail::WatchState;
using worker::EngineAccess;

WatchState* make_watch(Context& context, Descriptor descriptor, engine::Handler handler,
                       std::string_view name) {
  engine::UserContext& owner = EngineAccess::of(context);
  os::require_open(descriptor);  // First: an engine that starts could be given this very number.
  return worker::make_registered<WatchState>(
      owner, owner.context,
      name.empty() ? fmt::format("descriptor {}", descriptor) : std::string(name), descriptor,
      std::move(handler));
}

}  // namespace

Watch::Watch(Context& context, Descriptor descriptor, Io events, Function<void(Io)> handler,
             std::string_view name) {
  worker::require_present(static_cast<bool>(handler), "handler");
  EngineAccess::state(*this) = make_watch(
      context, descriptor, [call = std::move(handler)]() mutable { call(engine::Watch::events()); },
      name);
  change(events);
}

Watch::Watch(Context& context, Descriptor descriptor, Function<void()> command,
             std::string_view name) {
  worker::require_present(static_cast<bool>(command), "command");
  EngineAccess::state(*this) = make_watch(context, descriptor, std::move(command), name);
  change(Io::read);
}

void Watch::change(Io events) {
  WatchState* const state = EngineAccess::state(*this);
  worker::require_present(state != nullptr, "watch");
  worker::require_own(state->context());
  state->arm(events);
}

void detail::remove(WatchState*& state, Wait wait) noexcept { worker::unregister(state, wait); }

}  // namespace headway
