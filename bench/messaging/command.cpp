#include "messaging/command.hpp"

#include <algorithm>
#include <map>
#include <string_view>

namespace bench {
namespace {

constexpr std::string_view usage = R"(
Arguments: WORKLOAD shm|tcp [OPTION NUMBER]...
  latency  [--ms 150]       8-byte round trips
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
      {"--ms", &Command::milliseconds},
      {"--size", &Command::size},
      {"--window", &Command::window},
      {"--stride", &Command::stride},
      {"--compute-ms", &Command::compute_milliseconds},
      {"--sample", &Command::sample},
      {"--ignored-bits", &Command::ignored_bits}};

  const Parser parser(usage);
  parser.require(arguments.size() >= 2, "an argument is missing");
  Command command{.workload = parser.look_up(workloads, arguments[0]), .transport = arguments[1]};
  parser.read_options(arguments.subspan(2), options, command);
  parser.require(command.transport == "shm" || command.transport == "tcp",
                 "the transport is shm or tcp");
  parser.require(std::min({command.milliseconds, command.size, command.window, command.stride,
                           command.sample}) > 0,
                 "only --compute-ms and --ignored-bits may be 0");
  parser.require(command.size % 8 == 0 && command.stride % 8 == 0, "sizes are multiples of 8");
  parser.require(command.size <= std::size_t{1} << 30U, "--size is at most 1 GiB");
  parser.require(command.ignored_bits <= 32, "--ignored-bits is at most 32");
  return command;
}

}  // namespace bench
