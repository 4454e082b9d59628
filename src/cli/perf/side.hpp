#pragma once

#include <headway/peer.hpp>
#include <headway/request.hpp>

#include <vector>

#include "perf/payload.hpp"
#include "perf/plan.hpp"

namespace headway::cli::perf {

// What one side of a workload has. Each step is prepared on both sides, then driven by the client
// and answered by the server; those functions throw if the peer fails or data is damaged.
struct Side {
  explicit Side(Peer other) : peer(other) {}

  // The buffers last from step to step, so that only the first pays for page faults.
  Side& prepare(const Step& next) {
    const std::size_t count = buffers_of(next);
    if (next.size != step.size || payloads.size() > count) payloads.clear();
    step = next;
    while (payloads.size() < count) payloads.emplace_back(step.size);
    return *this;
  }

  Peer peer;
  Step step;
  std::vector<Payload> payloads;
};

inline void send_signal(Peer peer) { peer.send({}, signal_tag).get(); }

inline void await_signal(Peer peer) { peer.receive({}, signal_tag).get(); }

}  // namespace headway::cli::perf
