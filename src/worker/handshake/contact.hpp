#pragma once

#include <headway/address.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "os/network.hpp"

namespace headway::worker {

// Random, and so different for every worker.
using Identity = std::uint64_t;
using Secret = std::array<std::byte, 16>;

// What an Address holds.
struct Contact {
  // Throws Error.
  static Contact from(const Address& address);
  // Keeps as many hosts as fit.
  [[nodiscard]] Address to_address() const;

  // Where to try, best first.
  [[nodiscard]] std::vector<os::Endpoint> routes() const;

  Identity identity = 0;
  Secret secret{};
  std::uint16_t port = 0;
  std::uint32_t network = 0;  // A hint that loopback will reach it.
  std::vector<os::Endpoint> hosts{};
  std::uint32_t extension = 0;
};

// The `network` of this process.
std::uint32_t this_network();

// The hosts that other machines may reach this one at, best first: those of the `chosen`
// interfaces, or of all. Throws Error if a chosen one has no address.
std::vector<os::Endpoint> own_hosts(const std::vector<std::string>& chosen);

}  // namespace headway::worker
