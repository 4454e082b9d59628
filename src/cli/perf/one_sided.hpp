// The two sides of put, get and fetch-add.
#pragma once

#include <headway/region.hpp>
#include <headway/worker.hpp>

#include <cstdint>
#include <span>
#include <vector>

#include "perf/histogram.hpp"
#include "perf/payload.hpp"
#include "perf/side.hpp"

namespace headway::cli::perf {

void drive_put(Side& side, Histogram& round_times);
void drive_get(Side& side, Histogram& round_times);
void drive_fetch_add(Side& side, Histogram& round_times);

// The server's region, with a slot for each operation of a window. It lasts from step to step.
class Target {
 public:
  Target(Worker& worker, Peer client) : worker_(worker), client_(client) {}

  // Sets the region up, sends its description, and checks it once the client has finished.
  void answer(const Step& step);

 private:
  void open(const Step& step);
  void await_accesses() const;
  template <class Word>
  void answer_fetch_add(const Step& step);

  Worker& worker_;
  Peer client_;
  Step opened_for_;
  std::vector<std::uint64_t> ordinary_;
  Region region_;
  std::span<std::uint64_t> words_;
  std::vector<Payload> slots_;
};

}  // namespace headway::cli::perf
