#include "worker/handshake/listener.hpp"

#include "base/failure.hpp"

namespace headway::worker {

using namespace std::chrono_literals;

Listener::Listener(engine::Context& context, const base::Log& log, os::Socket socket,
                   std::function<void(os::Socket)> on_accepted)
    : log_(log),
      socket_(std::move(socket)),
      on_accepted_(std::move(on_accepted)),
      watch_(context, "listener", socket_.native(), [this] { accept_some(); }),
      pause_(context, "listener", [this] { watch_.arm(); }) {
  watch_.arm();
}

void Listener::accept_some() noexcept {
  try {
    for (int turn = 0; turn < 16; ++turn) {
      std::optional<os::Socket> accepted = socket_.accept();
      if (!accepted) break;
      on_accepted_(std::move(*accepted));
    }
    exhausted_ = false;
    watch_.arm();
  } catch (...) {
    // Out of descriptors or memory. The socket stays readable, and nothing announces their return.
    if (!std::exchange(exhausted_, true)) {
      log_.write(LogLevel::error, "{}", base::current_failure().what());
    }
    pause_.start(100ms);
  }
}

}  // namespace headway::worker
