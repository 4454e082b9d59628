// The `main` of an engine benchmark: one workload on one library, and one line of JSON.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <iostream>
#include <stdexcept>

#include "engine/command.hpp"
#include "engine/workloads.hpp"
#include "support/process.hpp"

namespace bench::engine {

template <Backend Loop>
Figures run_workload(const Command& command) {
  switch (command.workload) {
    case Workload::post_latency: return post_latency<Loop>(command);
    case Workload::post_rate: return post_rate<Loop>(command);
    case Workload::wake: return wake<Loop>(command);
    case Workload::timers: return Timers<Loop>(command).churn();
    case Workload::timer_bytes: return Timers<Loop>(command).bytes();
  }
  throw std::logic_error("no such workload");
}

template <Backend Loop>
int run_program(int argc, char** argv) noexcept {
  try {
    const Command command = parse_command({argv + 1, argv + argc});
    alarm(static_cast<unsigned>(command.limit().count()));
    cpu_number(loop_cpu);  // Throws if there is no such CPU, as the loop's thread could not.
    pin(producer_cpu);
    print_result(Loop::identity(), run_workload<Loop>(command));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}

}  // namespace bench::engine
