// The `main` of a one-sided benchmark: one workload on one library, and one line of JSON.
#pragma once

#include <stdexcept>

#include "one_sided/command.hpp"
#include "one_sided/workloads.hpp"
#include "support/pair.hpp"
#include "support/pair_workload.hpp"

namespace bench::one_sided {

template <Backend Link>
Figures run_workload(Workloads<Link>& workloads, Workload workload) {
  switch (workload) {
    case Workload::put: return workloads.put();
    case Workload::get: return workloads.get();
    case Workload::fetch_add: return workloads.fetch_add();
    case Workload::flags: return workloads.flags();
    case Workload::put_rate: return workloads.put_rate();
    case Workload::put_stream: return workloads.stream(Direction::put);
    case Workload::get_stream: return workloads.stream(Direction::get);
    case Workload::put_batch: return workloads.batch(Direction::put);
    case Workload::get_batch: return workloads.batch(Direction::get);
    case Workload::busy_get: return workloads.busy_get();
    case Workload::active: return workloads.active();
  }
  throw std::logic_error("no such workload");
}

template <Backend Link>
int run_program(int argc, char** argv) noexcept {
  return exit_status_of([&] {
    const Command command = parse_command({argv + 1, argv + argc});
    run_on_pair<Link, Workloads<Link>>(command, [&](Workloads<Link>& workloads) {
      return run_workload(workloads, command.workload);
    });
  });
}

}  // namespace bench::one_sided
