#pragma once

#include <sys/socket.h>

#include <string_view>

#include "os/network.hpp"

namespace headway::os {

// An address in the form that system calls take and give.
struct NativeAddress {
  NativeAddress() = default;
  explicit NativeAddress(const Endpoint& endpoint);
  // In the abstract namespace, which leaves no file behind.
  explicit NativeAddress(std::string_view local_name);

  sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&storage); }

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

// Empty unless `address` is IPv4 or IPv6.
Endpoint to_endpoint(const sockaddr* address);

}  // namespace headway::os
