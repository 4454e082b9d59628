#pragma once

#include <headway/settings.hpp>

#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/log.hpp"
#include "os/socket.hpp"
#include "worker/handshake/records.hpp"
#include "worker/transport_table.hpp"

namespace headway::worker {

// One worker, as either side of a handshake needs it.
struct Party {
  engine::Context& context;
  const Settings& settings;
  const base::Log& log;
  TransportTable& transports;
  std::vector<std::byte> key;  // Empty for none.
  Identity identity = os::random<Identity>();
  Secret secret = os::random<Secret>();

  [[nodiscard]] Introduction introduce() const {
    return {.identity = identity,
            .nonce = os::random<Nonce>(),
            .keep_alive_nanoseconds = static_cast<std::uint64_t>(settings.keep_alive.count())};
  }
};

// What a handshake yields.
struct Agreement {
  Introduction peer;
  bool by_address = false;
  std::string place;  // Where the peer is, for people.
  os::Socket socket;  // The handshake's own.
  const transport::Driver* driver = nullptr;
  std::unique_ptr<transport::Link> link;
  std::vector<std::string> passed_over;
};

}  // namespace headway::worker
