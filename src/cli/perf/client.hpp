#pragma once

#include <headway/peer.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "perf/histogram.hpp"
#include "perf/plan.hpp"
#include "perf/side.hpp"

namespace headway::cli::perf {

using Seconds = Histogram::Seconds;

struct Overlap {
  Seconds compute;       // How long the receiver computed after posting.
  Seconds when_waiting;  // The median transfer to a receiver that does not.
  double hidden;         // The share of that which the computing receiver was spared, 0 to 1.
};

// The figures for one size. Times are for one message, one way, or for one whole access.
struct Result {
  std::size_t size;
  std::size_t window;
  std::uint64_t messages;
  double messages_per_second;
  double bytes_per_second;
  Seconds p50, p90, p99, p999;
  std::optional<Overlap> overlap;
};

// Chooses the steps, and times them.
class Client {
 public:
  // Is told how much of a measurement is done, from 0 to 1.
  using Progress = std::function<void(double done)>;

  explicit Client(Peer server) : side_(server) {}

  // Warms up, then measures for about `time` with the test, size, memory and window of `step`.
  // Throws if either side fails.
  Result measure(Step step, Seconds time, const Progress& progress);

  // Lets the server exit.
  void finish();

 private:
  Result measure_as_is(Step& step, Seconds time, const Progress& progress);
  Result measure_overlap(Step& step, Seconds time, const Progress& progress);
  void warm_up(Step& step, Seconds time);
  Histogram repeat(Step& step, Seconds time, const Progress& progress);
  void run(const Step& step, Histogram& round_times);

  Side side_;
};

}  // namespace headway::cli::perf
