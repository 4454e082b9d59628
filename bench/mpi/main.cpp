// An ordinary MPI program. It runs several workloads, and prints a line of JSON after each.
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "messaging/command.hpp"
#include "messaging/workloads.hpp"
#include "mpi/ring.hpp"
#include "mpi/world.hpp"
#include "support/command.hpp"
#include "support/pair.hpp"
#include "support/pair_command.hpp"
#include "support/process.hpp"

namespace bench {
namespace {

constexpr std::string_view usage = R"(
Arguments: (WORKLOAD [OPTION NUMBER]...)...
On two ranks, as in bench-headway:
  latency  [--ms 150] [--trips 10000]
  rate     [--ms 150]
  stream   [--ms 150] [--size 65536] [--window 16] [--stride 1088]
  overlap  [--compute-ms 200]
On two or more:
  halo     [--ms 150] [--size 65536] [--stride 1088] [--skew 0]
                            a face to each neighbour during fixed work, `skew` percent uneven
  crowd    [--ms 150] [--size 65536]
                            a face to each neighbour, then an allreduce)";

enum class Kind { latency, rate, stream, overlap, halo, crowd };

struct Step : Command {
  Kind kind = Kind::latency;
  std::size_t skew = 0;
};

std::vector<Step> parse_steps(std::span<char* const> arguments) {
  const std::map<std::string, Kind> kinds{{"latency", Kind::latency}, {"rate", Kind::rate},
                                          {"stream", Kind::stream},   {"overlap", Kind::overlap},
                                          {"halo", Kind::halo},       {"crowd", Kind::crowd}};
  const Parser parser(usage);
  parser.require(!arguments.empty(), "an argument is missing");
  std::vector<Step> steps;
  while (!arguments.empty()) {
    std::size_t end = 1;
    while (end < arguments.size() && arguments[end][0] == '-') end += 2;
    end = std::min(end, arguments.size());
    Step& step = steps.emplace_back();
    step.kind = parser.look_up(kinds, arguments[0]);
    read_pair_options<Step>(
        parser, arguments.subspan(1, end - 1),
        {{"--compute-ms", &Step::compute_milliseconds}, {"--skew", &Step::skew}}, step);
    parser.require(step.skew <= 100, "--skew is at most 100");
    arguments = arguments.subspan(end);
  }
  return steps;
}

// Must come before MPI starts a thread, so only the launcher can tell the rank.
void pin_if_paired() {
  for (const auto& [size, rank] : {std::pair{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                                   std::pair{"PMI_SIZE", "PMI_RANK"}}) {
    const char* const ranks = secure_getenv(size);
    const char* const own = secure_getenv(rank);
    if (ranks != nullptr && own != nullptr && std::stoul(ranks) == 2) return pin(std::stoul(own));
  }
}

double loopback_bytes() {
  std::ifstream devices("/proc/self/net/dev");
  for (std::string word; devices >> word;) {
    if (word == "lo:" && devices >> word) return std::stod(word);
  }
  throw std::runtime_error("/proc/self/net/dev lacks lo");
}

// No MPI tells which transport it took, so this watches loopback during one exchange.
std::string observe_transport(const World& world) {
  constexpr std::size_t bytes = std::size_t{256} << 10U;
  Halo faces(world, bytes, sizeof(Word));
  const double before = loopback_bytes();
  MPI_Barrier(MPI_COMM_WORLD);
  faces.start();
  faces.finish();
  MPI_Barrier(MPI_COMM_WORLD);
  const double share = (loopback_bytes() - before) / (2.0 * bytes * world.size);
  if (share >= 1) return "tcp";
  return share < 0.1 ? "shm" : "shm+tcp";
}

Identity identify(const World& world) {
#ifdef MPICH_VERSION
  return {"MPICH", MPICH_VERSION, observe_transport(world)};
#else
  return {"Open MPI",
          std::to_string(OMPI_MAJOR_VERSION) + "." + std::to_string(OMPI_MINOR_VERSION) + "." +
              std::to_string(OMPI_RELEASE_VERSION),
          observe_transport(world)};
#endif
}

template <class Link, class Run>
Figures between_two(const World& world, const Step& step, Run run) {
  if (world.size != 2) throw std::invalid_argument("this workload needs exactly two ranks");
  const auto boards = share<Side::Board>(world, 2);
  MPI_Barrier(MPI_COMM_WORLD);  // Each rank has cleared the boards.
  const auto own = static_cast<std::size_t>(world.rank);
  Side side(own == 0, boards.values()[own], boards.values()[1 - own]);
  Link link(world.neighbour(1));
  Workloads<Link> workloads(link, side, step);
  workloads.greet();
  return run(workloads);
}

Figures run_step(const World& world, const Step& step) {
  switch (step.kind) {
    case Kind::latency:
      return between_two<BlockingMpiLink>(world, step, [](auto& pair) { return pair.latency(); });
    case Kind::rate:
      return between_two<MpiLink>(world, step, [](auto& pair) { return pair.rate(); });
    case Kind::stream:
      return between_two<MpiLink>(world, step, [](auto& pair) { return pair.stream(); });
    case Kind::overlap: {
      const auto landing = share<Word>(world, overlap_words);
      return between_two<MpiLink>(world, step,
                                  [&](auto& pair) { return pair.overlap(landing.values()); });
    }
    case Kind::halo: return halo(world, step, step.skew);
    case Kind::crowd: return crowd(world, step);
  }
  throw std::logic_error("no such workload");
}

// The first line has no figures. It shows that the job started.
void run_job(std::span<char* const> arguments) {
  constexpr unsigned start_limit = 60;
  constexpr std::size_t step_limit = 15;
  const std::vector<Step> steps = parse_steps(arguments);
  pin_if_paired();
  alarm(start_limit);
  MPI_Init(nullptr, nullptr);
  const World world;
  const Identity identity = identify(world);
  const auto report = [&](const Figures& figures) {
    MPI_Barrier(MPI_COMM_WORLD);  // Every rank's checks have passed.
    if (world.rank == 0) print_result(identity, figures);
    std::cout.flush();
  };
  report({});
  for (const Step& step : steps) {
    const std::size_t expected = (2 * step.milliseconds + 3 * step.compute_milliseconds) / 1000;
    alarm(static_cast<unsigned>(step_limit + expected));
    report(run_step(world, step));
  }
  MPI_Finalize();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::exit_status_of([&] { bench::run_job({argv + 1, argv + argc}); });
}
