#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "base/clock.hpp"
#include "engine/timer_group.hpp"
#include "engine/user_context.hpp"
#include "os/socket.hpp"

namespace headway::worker {

// The thread that the process's heartbeats share. It is apart from the workers' engine so that no
// callback, however slow, can make this process look dead.
class KeepAliveThread {
 public:
  // Throws Error. The placement counts only if this starts it.
  static std::shared_ptr<KeepAliveThread> shared(const os::Placement& placement);

  explicit KeepAliveThread(const os::Placement& placement);
  KeepAliveThread(const KeepAliveThread&) = delete;
  KeepAliveThread& operator=(const KeepAliveThread&) = delete;
  ~KeepAliveThread();

  // The beats of many peers are spread over their period. Any thread may call this.
  std::shared_ptr<engine::TimerGroup> group_for(base::Duration period);

 private:
  engine::UserContext& context_;
  std::mutex mutex_;
  std::map<base::Duration, std::weak_ptr<engine::TimerGroup>> groups_;
};

// Trades bytes with one peer on the handshake's socket, where no data can be in their way.
class Heartbeat {
 public:
  // A limit is how long its side lets the other be silent. One may be zero, for no limit.
  // `on_silence` runs once, on the keep-alive thread.
  Heartbeat(KeepAliveThread& thread, os::Socket socket, base::Duration own_limit,
            base::Duration peer_limit, std::function<void()> on_silence);

  // Whether the peer has closed the socket, rather than gone quiet on it.
  [[nodiscard]] bool hung_up() const noexcept { return hung_up_; }

 private:
  void beat() noexcept;

  os::Socket socket_;
  base::Duration period_;
  base::Duration own_limit_;
  // Counted in beats, not by the clock, so that a pause of this process is not the peer's silence.
  base::Duration silence_;
  std::atomic<bool> hung_up_{false};
  std::function<void()> on_silence_;
  std::shared_ptr<engine::TimerGroup> group_;
  engine::TimerGroup::Member timer_;  // Last, since it starts the beats, and waits for one to end.
};

}  // namespace headway::worker
