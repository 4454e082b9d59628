/// @file
/// One descriptor whose events are fetched, routed to subscribers and acknowledged.
#pragma once

#include <headway/engine/context.hpp>
#include <headway/engine/registration.hpp>
#include <headway/engine/types.hpp>
#include <headway/export.hpp>
#include <headway/function.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace headway {

/// One subscriber of an `EventChannel`. Once the last has been removed, by `remove`, the channel
/// makes no more use of its descriptor, except that a handler which did so still has its event
/// acknowledged.
using Subscription = Registration<detail::SubscriptionState>;

/// Where a channel's events come from. Its functions are called with the channel's context held.
template <class Event>
struct EventSource {
  /// Readable while there is an event to fetch.
  Descriptor descriptor = no_descriptor;
  /// Takes the next event, or gives nothing if there is none. If it throws, that is logged, and the
  /// engine leaves the channel alone until it has a first subscriber again.
  std::function<std::optional<Event>()> fetch{};
  /// Called exactly once for each event fetched, whether or not anyone takes it. May be empty.
  std::function<void(Event&)> acknowledge{};
  /// Which subscriber an event is for. May be empty if none subscribes by id.
  std::function<std::uint64_t(const Event&)> id{};
  /// Acknowledge before the handlers run rather than after, for a source that cannot destroy an
  /// object while one of its events is open. `Event` must then be a copy of all that they need.
  bool acknowledge_first = false;
  /// The name of the channel, and of its handlers, in statistics and in the log.
  std::string name = "channel";
};

namespace detail {

struct ChannelState;

// An EventSource, with its type hidden and room for one event.
class HEADWAY_EXPORT ChannelSource {
 public:
  ChannelSource() = default;
  ChannelSource(const ChannelSource&) = delete;
  ChannelSource& operator=(const ChannelSource&) = delete;
  virtual ~ChannelSource();

  virtual bool fetch() = 0;
  virtual std::uint64_t id() = 0;
  virtual void acknowledge() = 0;
  virtual void forget() noexcept = 0;
};

struct ChannelTraits {
  Descriptor descriptor;
  bool can_fetch;
  bool has_ids;
  bool acknowledge_first;
  std::string_view name;
};

HEADWAY_EXPORT std::shared_ptr<ChannelState> make_channel(Context& context,
                                                          std::shared_ptr<ChannelSource> source,
                                                          const ChannelTraits& traits);
HEADWAY_EXPORT Subscription subscribe(const std::shared_ptr<ChannelState>& channel,
                                      std::optional<std::uint64_t> id, Function<void()> handler);
HEADWAY_EXPORT std::size_t poll_channel(const std::shared_ptr<ChannelState>& channel) noexcept;

}  // namespace detail

/// Hands the events of one descriptor to subscribers. It watches the descriptor for as long as it
/// has any, and they may outlive it. Copies name the same channel, and any thread or handler may
/// use one.
template <class Event>
class EventChannel {
 public:
  /// A channel with no subscribers, whose handlers will belong to `context`. Throws `Error` if the
  /// descriptor is closed, or `fetch` is empty.
  EventChannel(Context& context, EventSource<Event> source)
      : source_(std::make_shared<Source>(std::move(source))),
        state_(detail::make_channel(context, source_,
                                    {.descriptor = source_->given.descriptor,
                                     .can_fetch = static_cast<bool>(source_->given.fetch),
                                     .has_ids = static_cast<bool>(source_->given.id),
                                     .acknowledge_first = source_->given.acknowledge_first,
                                     .name = source_->given.name})) {}

  /// Calls `handler` for every event, which it borrows for the call. Subscribing holds the context.
  /// The first subscription makes the descriptor non-blocking, and acknowledges the stale events
  /// that are there without routing them. Throws `Error`.
  Subscription subscribe(Function<void(const Event&)> handler) const {
    return detail::subscribe(state_, std::nullopt, bind(std::move(handler)));
  }

  /// The same for the events with `id`. Throws `Error` if that has a subscriber already.
  Subscription subscribe(std::uint64_t id, Function<void(const Event&)> handler) const {
    return detail::subscribe(state_, id, bind(std::move(handler)));
  }

  /// Routes a batch of the events that are there, on this thread, and returns how many. It never
  /// blocks: it gives zero if there is no subscriber, or another thread holds the context.
  std::size_t poll() const noexcept { return detail::poll_channel(state_); }

 private:
  struct Source final : detail::ChannelSource {
    explicit Source(EventSource<Event> source) : given(std::move(source)) {}

    bool fetch() override {
      std::optional<Event> fetched = given.fetch();
      if (fetched) event.emplace(std::move(*fetched));
      return event.has_value();
    }
    std::uint64_t id() override { return given.id(*event); }
    void acknowledge() override {
      if (given.acknowledge) given.acknowledge(*event);
    }
    void forget() noexcept override { event.reset(); }

    EventSource<Event> given;
    std::optional<Event> event;
  };

  Function<void()> bind(Function<void(const Event&)> handler) const {
    if (!handler) return {};
    return [source = source_.get(), call = std::move(handler)]() mutable { call(*source->event); };
  }

  std::shared_ptr<Source> source_;
  std::shared_ptr<detail::ChannelState> state_;
};

}  // namespace headway
