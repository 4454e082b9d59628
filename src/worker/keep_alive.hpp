#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "engine/engine.hpp"
#include "os/socket.hpp"

namespace headway::worker {

// The thread that the process's heartbeats share. It is apart from the workers' engine so that no
// callback, however slow, can make this process look dead.
struct KeepAliveThread {
  static std::shared_ptr<KeepAliveThread> shared();

  engine::Context context{engine::Context::Lock::plain};
  std::shared_ptr<engine::Engine> engine = engine::Engine::start("headway-alive");
};

// Trades bytes with one peer on the handshake's socket, where no data can be in their way.
class Heartbeat {
 public:
  // A limit is how long its side lets the other be silent. One may be zero, for no limit.
  // `on_silence` runs once, on the keep-alive thread.
  Heartbeat(KeepAliveThread& thread, os::Socket socket, base::Duration own_limit,
            base::Duration peer_limit, std::function<void()> on_silence);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

  // Whether the peer has closed the socket, rather than gone quiet on it.
  [[nodiscard]] bool hung_up() const noexcept { return hung_up_; }

 private:
  void beat() noexcept;
  void schedule() noexcept;

  engine::Context& context_;
  os::Socket socket_;
  base::Duration period_;
  base::Duration own_limit_;
  // Counted in beats, not by the clock, so that a pause of this process is not the peer's silence.
  base::Duration silence_;
  std::atomic<bool> hung_up_{false};
  std::function<void()> on_silence_;
  std::optional<engine::Timer> timer_;
};

}  // namespace headway::worker
