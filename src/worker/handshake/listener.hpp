#pragma once

#include <functional>

#include "base/log.hpp"
#include "engine/engine.hpp"
#include "os/socket.hpp"

namespace headway::worker {

// Accepts connections on one socket. With the context held.
class Listener {
 public:
  Listener(engine::Context& context, const base::Log& log, os::Socket socket,
           std::function<void(os::Socket)> on_accepted);

 private:
  void accept_some() noexcept;

  const base::Log& log_;
  os::Socket socket_;
  std::function<void(os::Socket)> on_accepted_;
  bool exhausted_ = false;
  engine::Watch watch_;
  engine::Timer pause_;
};

}  // namespace headway::worker
