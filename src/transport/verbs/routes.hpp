#pragma once

#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "transport/queue_pair/wire.hpp"
#include "transport/verbs/ports.hpp"

namespace headway::transport::verbs {

// What a listener's greeting says. docs/wire-format.md specifies it.
struct Invitation {
  struct Door {
    Fabric fabric;
    os::Endpoint address;
  };
  static constexpr std::size_t most_doors = 64;

  queue_pair::Cookie cookie{};
  std::vector<Door> doors;

  [[nodiscard]] std::vector<std::byte> encode() const;
  // Throws Error.
  static Invitation decode(base::Bytes bytes);
};

struct Route {
  Port from;
  os::Endpoint to;
};

// The ways from one side's ports to the other's doors, best first: by the port's rank, then the one
// that the handshake took, then by how near their addresses are.
std::vector<Route> find_routes(std::span<const Port> ports, std::span<const Invitation::Door> doors,
                               const os::Endpoint& handshake_from,
                               const os::Endpoint& handshake_to);

}  // namespace headway::transport::verbs
