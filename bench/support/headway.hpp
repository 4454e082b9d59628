// Headway through its public API, with default settings but for the transport.
#pragma once

#include <headway/headway.hpp>

#include <string>

#include "support/command.hpp"
#include "support/pair.hpp"

namespace bench {

// A peer on the other side. A benchmark derives from it to add the operations that it needs.
class HeadwayConnection {
 public:
  using Request = headway::Request;

  HeadwayConnection(Side& side, const std::string& transport)
      : worker_(headway::Settings{.transports = {transport}}) {
    if (side.leads()) {
      side.exchange(worker_.listen("127.0.0.1:0"));
      peer_ = worker_.receive({}, 0).get().source;
    } else {
      peer_ = worker_.connect(side.exchange(""));
      peer_.send({}, 0).get();
    }
  }

  static void wait(const Request& request) { request.get(); }
  static bool test(const Request& request) { return request.test(); }
  void progress() { worker_.progress(); }

  [[nodiscard]] Identity identity() const {
    return {"Headway", std::string(headway::version()), std::string(peer_.transport())};
  }

 protected:
  headway::Worker& worker() { return worker_; }
  [[nodiscard]] const headway::Peer& peer() const { return peer_; }

 private:
  headway::Worker worker_;
  headway::Peer peer_;
};

}  // namespace bench
