#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/engine.hpp"
#include "os/network.hpp"
#include "worker/handshake/host_port.hpp"

namespace headway::worker {

// Looks one name up on a thread of its own, since that blocks and cannot be cancelled. Destroying
// this, with the context held, does not wait for the answer.
class Resolver {
 public:
  Resolver(engine::Context& context, HostPort name, std::function<void()> on_answer);
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;
  ~Resolver();

  // From `on_answer` on. Throws Error if the name did not resolve.
  [[nodiscard]] std::vector<os::Endpoint> answer() const;

 private:
  struct Lookup;

  engine::Timer answered_;
  std::shared_ptr<Lookup> lookup_;
};

}  // namespace headway::worker
