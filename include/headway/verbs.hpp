/// @file
/// The engine, for programs that own their verbs objects: completions, a device's events and the
/// connection manager's, each delivered to handlers.
///
/// Include rdma-core's headers and link its shared libraries yourself. An adaptor borrows what it
/// is given, and makes its descriptor non-blocking. Making one throws `Error` if libibverbs or
/// librdmacm cannot be loaded. In a forked child, inherited ones give `Errc::forked` and take no
/// events.
///
/// Every event is acknowledged before a handler hears of it. So a handler acknowledges nothing, and
/// may destroy the object that its event is about, its own subscription, and the adaptor.
#pragma once

#include <headway/engine.hpp>
#include <headway/export.hpp>
#include <headway/function.hpp>

#include <cstddef>
#include <memory>
#include <span>

struct ibv_async_event;
struct ibv_context;
struct ibv_cq;
struct ibv_wc;
struct rdma_cm_event;
struct rdma_cm_id;
struct rdma_event_channel;

namespace headway {

namespace detail {
struct VerbsCompletionsState;
struct VerbsConnectionEventsState;
struct VerbsDeviceEventsState;
}  // namespace detail

/// A completion queue and its channel, as the source of a `Pump`. Destroy the pump, then this, then
/// the queue. The handler may do all three, unless the pump has `Polling::shared`.
class HEADWAY_EXPORT VerbsCompletions final : public CompletionSource {
 public:
  /// Gives `handler` each batch that is polled from `queue`, failed completions included. It
  /// borrows them for the call, and runs on the thread that polls: with `Polling::shared`, on
  /// several at once. An exception that leaves it is the source's failure, and stops the pump.
  ///
  /// The queue must have its channel to itself: this throws `Errc::in_use` if it has not. A queue
  /// with no channel is polled on a timer.
  VerbsCompletions(ibv_cq& queue, Function<void(std::span<const ibv_wc>)> handler);
  /// Leaves the queue as it is, with what has not been polled.
  ~VerbsCompletions() override;

  /// Polls one batch. Throws `Errc::device_failed` if the queue cannot be polled.
  std::size_t poll(std::size_t most) override;
  /// That of the queue's channel, if it has one.
  [[nodiscard]] Descriptor descriptor() const override;
  /// Asks for notice of the next completion of any kind. Throws `Errc::device_failed`.
  void arm() override;
  /// Takes and acknowledges the channel's events.
  void acknowledge() override;

 private:
  std::shared_ptr<detail::VerbsCompletionsState> state_;
};

/// Hands each asynchronous event of an open device to every subscriber. It must be the only reader
/// of that `ibv_context`'s events. It reads them for as long as it has subscribers, which may
/// outlive it; remove them before closing the device. If reading fails, that is logged, and it
/// stops.
///
/// Copies name the same adaptor, and any thread or handler may use one.
class HEADWAY_EXPORT VerbsDeviceEvents {
 public:
  /// One with no subscribers, whose handlers will belong to `context`. Throws `Error`.
  VerbsDeviceEvents(Context& context, ibv_context& device);

  /// Calls `handler` for every event, which it borrows for the call. Events from before the first
  /// subscription are dropped. This holds the context, and the handler may run before it returns
  /// unless the caller does too. Throws `Error`.
  ///
  /// An earlier subscriber, or a thread that does not hold the context, may have destroyed the
  /// event's `element`. Follow that pointer only if it names an object that you know to be alive.
  Subscription subscribe(Function<void(const ibv_async_event&)> handler) const;

  /// As `EventChannel::poll`.
  std::size_t poll() const noexcept;

 private:
  std::shared_ptr<detail::VerbsDeviceEventsState> state_;
};

/// Hands each event of a connection manager's channel to the subscriber of its id. It must be the
/// channel's only reader. It reads until it and all its subscriptions have gone, and only then may
/// the channel be destroyed. If reading fails, that is logged, and it stops.
///
/// librdmacm changes an id and its queue pair while it reads an event, with no lock. So hold the
/// context, as handlers do, for its calls on an id, other than `rdma_destroy_id`. Subscribe to an
/// id before letting go: an event with no subscriber is dropped, and a connection request is also
/// rejected and its new id destroyed.
///
/// Copies name the same adaptor, and any thread or handler may use one.
class HEADWAY_EXPORT VerbsConnectionEvents {
 public:
  /// Starts reading `channel`, from the events that wait there. Its handlers will belong to
  /// `context`, which this holds. Throws `Error`.
  VerbsConnectionEvents(Context& context, rdma_event_channel& channel);

  /// Calls `handler` for the events of `id`, each of which it borrows for the call, with its
  /// private data. A connection request goes to its listener's handler, which owns the new id from
  /// then on, even if it throws. This holds the context, and the handler may run before it returns
  /// unless the caller does too. Throws `Error` if `id` has a subscriber, or another channel.
  ///
  /// Remove the subscription before destroying `id`.
  Subscription subscribe(const rdma_cm_id& id, Function<void(const rdma_cm_event&)> handler) const;

  /// As `EventChannel::poll`.
  std::size_t poll() const noexcept;

 private:
  std::shared_ptr<detail::VerbsConnectionEventsState> state_;
};

}  // namespace headway
