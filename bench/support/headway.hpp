// Headway through its public API, with default settings but for the transport and its device.
#pragma once

#include <headway/headway.hpp>

#include <string>

#include "support/command.hpp"
#include "support/devices.hpp"
#include "support/pair.hpp"

namespace bench {

// A peer on the other side. A benchmark derives from it to add the operations that it needs.
class HeadwayConnection {
 public:
  using Request = headway::Request;

  HeadwayConnection(Side& side, const std::string& transport)
      : worker_(settings(side, transport)),
        address_(side.exchange(side.leads() ? worker_.listen("127.0.0.1:0") : "")),
        peer_(connect(side)) {}

  static void wait(const Request& request) { request.get(); }
  static bool test(const Request& request) { return request.test(); }
  void progress() { worker_.progress(); }

  [[nodiscard]] Identity identity() const {
    return {"Headway", std::string(headway::version()), std::string(peer_.transport())};
  }

 protected:
  headway::Worker& worker() { return worker_; }
  [[nodiscard]] const headway::Peer& peer() const { return peer_; }

  // Makes one more connection. Both sides call it.
  headway::Peer connect(const Side& side) {
    if (side.leads()) return worker_.receive({}, 0).get().source;
    const headway::Peer peer = worker_.connect(address_);
    peer.send({}, 0).get();
    return peer;
  }

 private:
  static headway::Settings settings(const Side& side, const std::string& transport) {
    headway::Settings settings{.transports = {transport}};
    if (transport == "verbs") settings.devices = {device_of(side)};
    return settings;
  }

  headway::Worker worker_;
  std::string address_;  // The other side's, if it listens.
  headway::Peer peer_;
};

}  // namespace bench
