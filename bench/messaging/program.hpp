// The `main` of a messaging benchmark: one workload on one library, and one line of JSON.
#pragma once

#include <chrono>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <span>
#include <stdexcept>

#include "messaging/command.hpp"
#include "messaging/workloads.hpp"
#include "support/pair.hpp"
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
  try {
    const Command command = parse_command({argv + 1, argv + argc});
    const SharedArray<Word> landing(overlap_words);
    const std::chrono::seconds limit(60 + 2 * command.milliseconds / 1000);
    run_pair(limit, [&](Side& side) {
      Link link(side, command.transport);
      Workloads<Link> workloads(link, side, command);
      workloads.greet();
      const Figures figures = run_workload(workloads, command.workload, landing.values());
      workloads.meet();
      side.meet();  // Nobody polls while its peer shuts down.
      if (side.leads()) print_result(link.identity(), figures);
      side.meet();
    });
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}

}  // namespace bench
