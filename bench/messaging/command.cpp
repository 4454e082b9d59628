#include "messaging/command.hpp"

#include <map>
#include <string>
#include <string_view>

namespace bench {
namespace {

constexpr std::string_view usage = R"(
Arguments: WORKLOAD shm|tcp|verbs [OPTION NUMBER]...
Over verbs, BENCH_DEVICES names each side's port, as in rxe0:1,rxe1:1.
  latency  [--ms 150] [--trips 10000]
                            8-byte round trips, at least `trips` of them
  rate     [--ms 150]       8-byte messages, 256 in flight
  stream   [--ms 150] [--size 65536] [--window 16] [--stride 1088]
                            `window` in flight, with a fresh word every `stride` bytes
  overlap  [--compute-ms 200]
                            32 MiB to a receiver that computes, or with 0 polls
  burst    [--ms 150]       the last of ten messages whose sender then computes
  match    [--ignored-bits 0] [--sample 1]
                            100,000 posted receives, every `sample`th matched in reverse
  idle     [--ms 150]       CPU while waiting
  flood    [--size 65536]   growth of a receiver that has not posted)";

}  // namespace

Command parse_command(std::span<char* const> arguments) {
  const std::map<std::string, Workload> workloads{
      {"latency", Workload::latency}, {"rate", Workload::rate},   {"stream", Workload::stream},
      {"overlap", Workload::overlap}, {"burst", Workload::burst}, {"match", Workload::match},
      {"idle", Workload::idle},       {"flood", Workload::flood}};
  const std::map<std::string, std::size_t Command::*> options{
      {"--compute-ms", &Command::compute_milliseconds},
      {"--sample", &Command::sample},
      {"--ignored-bits", &Command::ignored_bits}};

  const Parser parser(usage);
  auto command = parse_pair_command(parser, arguments, workloads, options, Command{});
  parser.require(command.sample > 0, "--sample may not be 0");
  parser.require(command.ignored_bits <= 32, "--ignored-bits is at most 32");
  return command;
}

}  // namespace bench
