// The `main` of a messaging benchmark: one workload on one library, and one line of JSON.
#pragma once

#include <span>
#include <stdexcept>

#include "messaging/command.hpp"
#include "messaging/workloads.hpp"
#include "support/pair.hpp"
#include "support/pair_workload.hpp"
#include "support/process.hpp"

namespace bench {

template <Backend Link>
Figures run_workload(Workloads<Link>& workloads, Workload workload, std::span<Word> landing) {
  switch (workload) {
    case Workload::latency: return workloads.latency();
    case Workload::rate: return workloads.rate();
    case Workload::stream: return workloads.stream();
    case Workload::overlap: return workloads.overlap(landing);
    case Workload::burst: return workloads.burst();
    case Workload::match: return workloads.match();
    case Workload::idle: return workloads.idle();
    case Workload::flood: return workloads.flood();
  }
  throw std::logic_error("no such workload");
}

template <Backend Link>
int run_program(int argc, char** argv) noexcept {
  return exit_status_of([&] {
    const Command command = parse_command({argv + 1, argv + argc});
    const SharedArray<Word> landing(overlap_words);
    run_on_pair<Link, Workloads<Link>>(command, [&](Workloads<Link>& workloads) {
      workloads.greet();
      return run_workload(workloads, command.workload, landing.values());
    });
  });
}

}  // namespace bench
