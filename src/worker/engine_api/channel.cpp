#include <headway/engine/channel.hpp>

#include <mutex>
#include <unordered_map>

#include "base/failure.hpp"
#include "worker/engine_api/states.hpp"

namespace headway::detail {

struct OfChannel;

struct SubscriptionState final : engine::Event, base::ListNode<OfChannel> {
  SubscriptionState(engine::Context& context, std::string_view name, engine::Handler handler,
                    std::shared_ptr<ChannelState> its_channel, std::optional<std::uint64_t> its_id)
      : Event(context, name, std::move(handler)), channel(std::move(its_channel)), id(its_id) {}

  std::shared_ptr<ChannelState> channel;
  std::optional<std::uint64_t> id;
};

// Fetching needs the context. Leaving does not, so the subscribers have a mutex of their own.
struct ChannelState : std::enable_shared_from_this<ChannelState> {
 public:
  ChannelState(engine::UserContext& context, std::shared_ptr<ChannelSource> source,
               const ChannelTraits& traits)
      : context_(context),
        source_(std::move(source)),
        descriptor_(traits.descriptor),
        has_ids_(traits.has_ids),
        acknowledge_first_(traits.acknowledge_first),
        name_(traits.name) {}

  Subscription subscribe(std::optional<std::uint64_t> id, engine::Handler handler);
  // Returns whether it was the last.
  bool leave(SubscriptionState& subscriber) noexcept;
  // Waits until no other thread is in the middle of an event.
  void await_quiet() noexcept;
  std::size_t poll() noexcept;

 private:
  static constexpr std::size_t batch = 64;

  [[nodiscard]] engine::Context& context() const noexcept { return context_->context; }
  [[nodiscard]] bool has_subscribers() noexcept;
  Watch open();
  void on_readable() noexcept;
  std::size_t route_batch() noexcept;
  bool route() noexcept;
  void acknowledge() noexcept;
  void pause(std::string_view reason) noexcept;

  const engine::ContextReference context_;
  const std::shared_ptr<ChannelSource> source_;
  const Descriptor descriptor_;
  const bool has_ids_;
  const bool acknowledge_first_;
  const std::string name_;

  std::mutex routing_mutex_;  // Held with the context, across a batch.
  bool routing_ = false;      // Under the context.

  std::mutex mutex_;  // For what follows. Taken before the engine's, and never across user code.
  base::IntrusiveList<SubscriptionState, OfChannel> for_all_;
  std::unordered_map<std::uint64_t, SubscriptionState*> by_id_;
  Watch watch_;  // While there are subscribers.
};

bool ChannelState::has_subscribers() noexcept {
  const std::scoped_lock lock(mutex_);
  return static_cast<bool>(watch_);
}

Subscription ChannelState::subscribe(std::optional<std::uint64_t> id, engine::Handler handler) {
  worker::require_own(context());
  worker::require_present(static_cast<bool>(handler), "handler");
  if (id && !has_ids_) {
    throw base::failure(Errc::bad_argument, "the events of \"{}\" have no id to subscribe by",
                        name_);
  }
  // It outlives the hold, so that what was missed meanwhile finds it in place.
  Subscription subscription;
  const Hold hold = worker::hold(*context_);
  if (!has_subscribers()) os::require_open(descriptor_);
  SubscriptionState* const state = EngineAccess::state(subscription) =
      worker::make_registered<SubscriptionState>(*context_, context(), name_ + " subscriber",
                                                 std::move(handler), shared_from_this(), id);
  Watch opened;
  std::unique_lock lock(mutex_);
  if (!watch_) {
    lock.unlock();
    opened = open();
    lock.lock();
  }
  if (!id) {
    for_all_.push_back(*state);
  } else if (!by_id_.emplace(*id, state).second) {
    throw base::failure(Errc::duplicate_id, "id {} of \"{}\" has a subscriber already", *id, name_);
  }
  if (!watch_) watch_ = std::move(opened);
  return subscription;
}

// For the first subscriber, with the context held.
Watch ChannelState::open() {
  Watch watch;
  EngineAccess::state(watch) =
      worker::make_registered<WatchState>(*context_, context(), name_, descriptor_,
                                          [self = shared_from_this()] { self->on_readable(); });
  os::make_non_blocking(descriptor_);
  // A handler that replaces the last subscriber leaves no gap in which events could go stale.
  try {
    while (!routing_ && source_->fetch()) {
      acknowledge();
      source_->forget();
    }
  } catch (...) {
    throw base::current_failure();
  }
  watch.change(Io::read);
  return watch;
}

bool ChannelState::leave(SubscriptionState& subscriber) noexcept {
  Watch closed;
  {
    const std::scoped_lock lock(mutex_);
    for_all_.exclude(subscriber);
    const auto found = subscriber.id ? by_id_.find(*subscriber.id) : by_id_.end();
    if (found != by_id_.end() && found->second == &subscriber) by_id_.erase(found);
    if (!for_all_.empty() || !by_id_.empty()) return false;
    closed = std::move(watch_);
  }
  closed.remove_without_waiting();
  return true;
}

void ChannelState::await_quiet() noexcept {
  if (!context().held_by_this_thread()) const std::scoped_lock passed(routing_mutex_);
}

std::size_t ChannelState::poll() noexcept {
  const Hold hold = worker::try_hold(*context_);
  return hold ? route_batch() : 0;
}

void ChannelState::on_readable() noexcept {
  const bool failed = has(engine::Watch::events(), Io::error);
  if (route_batch() == 0 && failed && !context().inherited())
    pause("its descriptor has failed or hung up");
}

std::size_t ChannelState::route_batch() noexcept {
  if (routing_) return 0;
  const std::scoped_lock lock(routing_mutex_);
  const engine::UserCode inside;
  routing_ = true;
  std::size_t routed = 0;
  for (; routed < batch && has_subscribers(); ++routed) {
    try {
      if (!source_->fetch()) break;
    } catch (...) {
      pause(base::current_failure().what());
      break;
    }
    if (!route()) break;
    source_->forget();
  }
  routing_ = false;
  return routed;
}

// Returns false in the child of a handler that forked.
bool ChannelState::route() noexcept {
  std::optional<std::uint64_t> id;
  try {
    if (has_ids_) id = source_->id();
  } catch (...) {
    context().engine().log()->write(LogLevel::error,
                                    "finding the id of an event of \"{}\" threw: {}", name_,
                                    base::current_failure().what());
  }
  if (acknowledge_first_) acknowledge();
  {
    engine::EventQueue takers;
    std::unique_lock lock(mutex_);
    engine::Engine::Guard guard = context().engine().lock();
    for_all_.for_each([&](SubscriptionState& subscriber) { takers.push_back(subscriber); });
    const auto found = id ? by_id_.find(*id) : by_id_.end();
    if (found != by_id_.end()) takers.push_back(*found->second);
    lock.unlock();
    if (!context().engine().dispatcher().run(guard, takers)) return false;
  }
  if (!acknowledge_first_) acknowledge();
  return true;
}

void ChannelState::acknowledge() noexcept {
  try {
    source_->acknowledge();
  } catch (...) {
    context().engine().log()->write(LogLevel::error, "acknowledging an event of \"{}\" threw: {}",
                                    name_, base::current_failure().what());
  }
}

// Its descriptor may stay readable for ever.
void ChannelState::pause(std::string_view reason) noexcept {
  {
    const std::scoped_lock lock(mutex_);
    if (!watch_) return;
    EngineAccess::state(watch_)->disarm();
  }
  context().engine().log()->write(LogLevel::error, "\"{}\" is no longer watched: {}", name_,
                                  reason);
}

ChannelSource::~ChannelSource() = default;

std::shared_ptr<ChannelState> make_channel(Context& context, std::shared_ptr<ChannelSource> source,
                                           const ChannelTraits& traits) {
  worker::require_present(traits.can_fetch, "channel's fetch function");
  os::require_open(traits.descriptor);
  return std::make_shared<ChannelState>(EngineAccess::of(context), std::move(source), traits);
}

Subscription subscribe(const std::shared_ptr<ChannelState>& channel,
                       std::optional<std::uint64_t> id, Function<void()> handler) {
  worker::require_present(channel != nullptr, "channel");
  return channel->subscribe(id, std::move(handler));
}

std::size_t poll_channel(const std::shared_ptr<ChannelState>& channel) noexcept {
  // On a copy, since a handler may destroy the handle.
  return channel != nullptr ? channel->shared_from_this()->poll() : 0;
}

void remove(SubscriptionState*& state, Wait wait) noexcept {
  const std::shared_ptr<ChannelState> channel = state->channel;
  bool was_last = false;
  worker::unregister(state, wait,
                     [&](SubscriptionState& leaver) { was_last = channel->leave(leaver); });
  if (was_last && wait == Wait::yes) channel->await_quiet();
}

}  // namespace headway::detail
