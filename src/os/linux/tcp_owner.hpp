#pragma once

#include <sys/types.h>

#include <optional>

#include "os/network.hpp"

namespace headway::os {

// The user of this machine's established TCP socket with these ends, if there is one. TCP carries
// no credentials, so this asks the kernel's table of sockets.
std::optional<uid_t> tcp_owner(const Endpoint& local, const Endpoint& remote);

}  // namespace headway::os
