/// @file
/// Handlers for descriptors.
#pragma once

#include <headway/engine/context.hpp>
#include <headway/engine/registration.hpp>
#include <headway/engine/types.hpp>
#include <headway/export.hpp>
#include <headway/function.hpp>

#include <string_view>

namespace headway {

/// Calls a handler for as long as a descriptor is ready, so the handler must deal with the cause or
/// `change` the events. Any number may watch one descriptor; one may then find that another has
/// taken the data. Remove it before the descriptor is closed.
class HEADWAY_EXPORT Watch : public Registration<detail::WatchState> {
 public:
  /// An empty one.
  constexpr Watch() noexcept = default;

  /// Watches `descriptor` for `events`, and tells `handler` which have happened. `Io::error` is
  /// reported with any other, and then sets those too. The handler may run before this returns,
  /// unless the context is held. Throws `Error` if the descriptor is closed or cannot be watched,
  /// as a regular file cannot.
  Watch(Context& context, Descriptor descriptor, Io events, Function<void(Io)> handler,
        std::string_view name = {});

  /// Binds `command` to `descriptor`: it runs while that is readable.
  Watch(Context& context, Descriptor descriptor, Function<void()> command,
        std::string_view name = {});

  /// Watches for `events` instead. `Io::none` pauses it. If the context is held, no later call is
  /// told of any other event. Throws `Error` if this is empty.
  void change(Io events);
};

}  // namespace headway
