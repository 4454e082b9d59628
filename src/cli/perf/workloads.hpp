// The two sides of each test.
#pragma once

#include <headway/peer.hpp>

#include <vector>

#include "perf/histogram.hpp"
#include "perf/payload.hpp"
#include "perf/plan.hpp"

namespace headway::cli::perf {

// One side's buffers. They last from step to step, so that only the first pays for page faults.
class Workload {
 public:
  explicit Workload(Peer peer) : peer_(peer) {}

  // Each step is prepared on both sides, then driven by the client and answered by the server.
  // These throw if the peer fails or a message is damaged.
  void prepare(const Step& step);
  void drive(Histogram& round_times);
  void answer();

 private:
  void drive_latency(Histogram& round_times);
  void answer_latency();
  void drive_stream(Histogram& round_times);
  void answer_stream();
  void drive_overlap(Histogram& round_times);
  void answer_overlap();

  Peer peer_;
  Step step_;
  std::vector<Payload> payloads_;
};

}  // namespace headway::cli::perf
