#pragma once

#include <memory>

#include "base/log.hpp"
#include "engine/pump.hpp"
#include "os/thread.hpp"

namespace headway::engine {

// A thread that polls one pump in the engine's place: it spins for a while after its last work, and
// then blocks as a waiting application thread does. It keeps out while the application polls.
class StandIn {
 public:
  // With the context held. Throws Error.
  StandIn(Context& context, Pump& pump, base::Duration spin, const os::Placement& placement,
          const base::Log& log);
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  // After `dismiss`, and without the context, but before the pump goes. Waits for the thread,
  // unless this is it.
  ~StandIn() { thread_.join(); }

  // With the context held.
  void dismiss() noexcept;
  // Whether its thread has finished with the context, so that it may go even with that held.
  [[nodiscard]] bool has_left() const noexcept;

 private:
  struct State;

  std::shared_ptr<State> state_;
  os::Thread thread_;
};

}  // namespace headway::engine
