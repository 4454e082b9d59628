// A message of each protocol, in each direction, that can be watched without calling Headway.
#pragma once

#include "conformance/fixture.hpp"

namespace headway::test {

// Both sides make one, which posts its receives.
class Exchange {
 public:
  explicit Exchange(Peer peer);

  void send();

  // These two make no call.
  [[nodiscard]] bool arrives() const;
  [[nodiscard]] bool nothing_arrived() const;

  // Waits for every operation, and checks what came.
  void finish() const;

 private:
  Peer peer_;
  Bytes out_;
  std::vector<Bytes> in_;
  std::vector<Request> requests_;
};

}  // namespace headway::test
