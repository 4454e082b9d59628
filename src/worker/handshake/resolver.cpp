#include "worker/handshake/resolver.hpp"

#include <mutex>
#include <optional>

#include "base/failure.hpp"
#include "os/thread.hpp"

namespace headway::worker {

struct Resolver::Lookup {
  // The thread's, until it starts the timer.
  std::vector<os::Endpoint> found;
  std::optional<Error> failure;

  std::mutex mutex;
  engine::Timer* answered = nullptr;  // Null once nobody waits.
};

Resolver::Resolver(engine::Context& context, HostPort name, std::function<void()> on_answer)
    : answered_(context, "name lookup", std::move(on_answer)), lookup_(std::make_shared<Lookup>()) {
  lookup_->answered = &answered_;
  const os::Thread detached("headway-resolve", [lookup = lookup_, name = std::move(name)] {
    try {
      lookup->found = os::resolve(name.host, name.port);
    } catch (...) {
      lookup->failure = base::current_failure();
    }
    const std::scoped_lock lock(lookup->mutex);
    if (lookup->answered != nullptr) lookup->answered->start_now();
  });
}

Resolver::~Resolver() {
  const std::scoped_lock lock(lookup_->mutex);
  lookup_->answered = nullptr;
}

std::vector<os::Endpoint> Resolver::answer() const {
  if (lookup_->failure) throw Error(*lookup_->failure);
  return lookup_->found;
}

}  // namespace headway::worker
