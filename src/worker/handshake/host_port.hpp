#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace headway::worker {

struct HostPort {
  std::string host;  // Without brackets. Empty for `*`.
  std::uint16_t port = 0;
};

// Reads `host:port`, `[v6]:port`, `:port` or `*:port`, perhaps after `tcp://`. Throws Error.
HostPort parse_host_port(std::string_view text);

}  // namespace headway::worker
