// Usage: mpiexec -n RANKS mpi_scenarios NAME...
//
// A name is a topic, such as `probes`, or one scenario, such as `probes.matched`. With `-` in
// front, it is left out. Each rank that passes prints what it moved.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "harness.hpp"

namespace headway::test {
namespace {

Scenarios all_scenarios() {
  const std::vector<std::pair<std::string, Scenarios>> topics = {
      {"modes", mode_scenarios()},
      {"matching", matching_scenarios()},
      {"probes", probe_scenarios()},
      {"errors", error_scenarios()},
      {"types", type_scenarios()},
      {"collectives", collective_scenarios()},
      {"communicators", communicator_scenarios()},
      {"windows", window_scenarios()},
      {"threads", thread_scenarios()},
      {"progress", progress_scenarios()},
  };
  Scenarios all;
  for (const auto& [topic, scenarios] : topics) {
    for (const auto& [name, run] : scenarios) all.push_back({(topic + '.').append(name), run});
  }
  return all;
}

// Empty if a name is unknown.
Scenarios choose(std::span<char*> names) {
  const Scenarios all = all_scenarios();
  Scenarios chosen;
  for (const std::string_view argument : names) {
    const bool left_out = argument.starts_with('-');
    const std::string name = std::string(argument.substr(left_out ? 1 : 0)) + '.';
    const auto named = [&](const Scenario& each) { return (each.name + '.').starts_with(name); };
    if (std::none_of(all.begin(), all.end(), named)) return {};
    if (left_out) {
      std::erase_if(chosen, named);
    } else {
      std::copy_if(all.begin(), all.end(), std::back_inserter(chosen), named);
    }
  }
  return chosen;
}

void print_tally() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::printf("passed: host=%s pid=%d sent=%ld received=%ld accesses=%ld\n", host.data(), getpid(),
              tally().sent.load(), tally().received.load(), tally().accesses.load());
}

int run_scenarios(std::span<char*> names) {
  const Scenarios chosen = choose(names);
  if (chosen.empty()) {
    std::fputs("Name topics or scenarios from these:\n", stderr);
    for (const Scenario& each : all_scenarios()) std::fprintf(stderr, "  %s\n", each.name.c_str());
    return 2;
  }

  // The level changes what an MPI asks of the provider, so it is no higher than it has to be.
  const bool threaded = std::any_of(chosen.begin(), chosen.end(), [](const Scenario& each) {
    return each.name.starts_with("threads.");
  });
  const int wanted = threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, wanted, &provided);
  check(provided >= wanted, "MPI_THREAD_MULTIPLE was refused");

  for (const Scenario& each : chosen) {
    announce(each.name);
    each.run();
    barrier();  // Keeps one scenario's wildcards from the next one's messages.
  }
  MPI_Finalize();
  print_tally();
  return 0;
}

}  // namespace
}  // namespace headway::test

int main(int argc, char** argv) { return headway::test::run_scenarios({argv + 1, argv + argc}); }
