#include <headway/verbs.hpp>

#include <algorithm>
#include <array>

#include "base/failure.hpp"
#include "os/handle.hpp"
#include "os/process.hpp"
#include "transport/verbs/events.hpp"
#include "worker/engine_api/access.hpp"

namespace headway {

struct detail::VerbsCompletionsState {
  VerbsCompletionsState(ibv_cq& queue, Function<void(std::span<const ibv_wc>)> its_handler)
      : handler(std::move(its_handler)), queue_(queue) {}

  // A child shares the queue's memory and its channel, and would take the parent's completions.
  [[nodiscard]] ibv_cq& queue() const {
    if (fork_depth_ == os::fork_depth()) return queue_;
    throw Error(Errc::forked, "the completion queue was inherited through fork");
  }

  const std::shared_ptr<transport::verbs::Library> library = transport::verbs::Library::load();
  Function<void(std::span<const ibv_wc>)> handler;

 private:
  ibv_cq& queue_;
  const std::uint32_t fork_depth_ = os::fork_depth();  // After `load`, which has forks counted.
};

VerbsCompletions::VerbsCompletions(ibv_cq& queue, Function<void(std::span<const ibv_wc>)> handler) {
  worker::require_present(static_cast<bool>(handler), "handler");
  // Acknowledging takes the events of every queue on the channel, so the others would sleep on.
  if (queue.channel != nullptr && queue.channel->refcnt > 1) {
    throw Error(Errc::in_use, "the completion queue shares its channel with another");
  }
  state_ = std::make_shared<detail::VerbsCompletionsState>(queue, std::move(handler));
  if (queue.channel != nullptr) os::make_non_blocking(queue.channel->fd);
}

VerbsCompletions::~VerbsCompletions() = default;

std::size_t VerbsCompletions::poll(std::size_t most) {
  std::array<ibv_wc, 64> batch;
  const int found =
      ibv_poll_cq(&state_->queue(), static_cast<int>(std::min(most, batch.size())), batch.data());
  if (found == 0) return 0;
  if (found < 0) {
    throw base::failure(Errc::device_failed, "cannot poll a completion queue: status {}", found);
  }
  const auto count = static_cast<std::size_t>(found);
  const auto kept = state_;  // The handler may destroy this.
  kept->handler({batch.data(), count});
  return count;
}

Descriptor VerbsCompletions::descriptor() const {
  const ibv_comp_channel* const channel = state_->queue().channel;
  return channel != nullptr ? channel->fd : no_descriptor;
}

void VerbsCompletions::arm() {
  if (const int error = ibv_req_notify_cq(&state_->queue(), 0); error != 0) {
    throw base::failure(Errc::device_failed, "cannot arm a completion queue: {}",
                        std::system_category().message(error));
  }
}

void VerbsCompletions::acknowledge() {
  if (ibv_comp_channel* const channel = state_->queue().channel) {
    transport::verbs::take_completion_events(*state_->library, *channel);
  }
}

}  // namespace headway
