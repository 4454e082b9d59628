// Endpoints' names. A name is a worker's address, with which of its endpoints is meant. Since that
// holds a secret, a host and port only locate an endpoint, which is then asked for its name.
#pragma once

#include <headway/worker.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace headway::libfabric {

// An endpoint or shared receive context, among those of its domain.
using EndpointId = std::uint16_t;

// Tagged messages have the even one, so that a domain's first endpoint uses the default route.
constexpr Mailbox mailbox_of(EndpointId receiver, bool tagged) noexcept {
  return static_cast<Mailbox>(2 * receiver + (tagged ? 0 : 1));
}

struct Extension {
  static Extension of(const Address& name) noexcept {
    return {static_cast<EndpointId>(name.extension() >> 16U),
            static_cast<EndpointId>(name.extension())};
  }
  [[nodiscard]] Address added_to(const Address& worker) const {
    return worker.with_extension(std::uint32_t{endpoint} << 16U | receiver);
  }

  EndpointId endpoint = 0;
  EndpointId receiver = 0;  // The same, unless it shares a receive context.
};

// A name or a locator, as the program passes it.
using RawAddress = std::span<const std::byte, Address::size>;
using Locator = std::array<std::byte, Address::size>;

inline RawAddress raw_address(const void* address) noexcept {
  return RawAddress(static_cast<const std::byte*>(address), Address::size);
}

// These may block, and throw. A node or service may be null.
enum class Side : std::uint8_t { source, destination };
Locator locate(const char* node, const char* service, Side side, bool numeric);
Address name_at(RawAddress address);

// The `host:port` of a locator; nothing for a name.
std::optional<std::string> place_of(RawAddress address);
// For people, and so without the secret.
std::string printable(RawAddress address);

// Gives one name to those who may connect to a place, by the rules of `Worker::listen`.
class NameServer {
 public:
  NameServer(const std::string& place, const Address& name);

 private:
  Worker worker_;
};

}  // namespace headway::libfabric
