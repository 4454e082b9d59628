#include "one_sided/command.hpp"

#include <map>
#include <string>
#include <string_view>

namespace bench::one_sided {
namespace {

constexpr std::string_view usage = R"(
Arguments: WORKLOAD shm|tcp|verbs [--allocated 0] [OPTION NUMBER]...
Over verbs, BENCH_DEVICES names each side's port, as in rxe0:1,rxe1:1.
With --allocated 1 the library allocates the region; otherwise it is ordinary memory.
  put, get, fetch-add     [--ms 60]  8 bytes, one at a time, each until it has ended at the target
  flags                   [--ms 60]  round trips of 8-byte puts, to a word that each side watches
  put-rate                [--ms 60]  8-byte puts, with a flush after every 256
  put-stream, get-stream  [--ms 60] [--size 65536] [--window 16] [--stride 1088]
                                     `window` in flight, with a fresh word every `stride` bytes
  put-batch, get-batch    [--piece 4096] [--stride 1088]
                                     posting 20,000 scattered pieces of `piece` bytes
  busy-get                [--ms 60]  8 bytes from a target that has computed for 10 ms
  active                  [--ms 60]  round trips of 8-byte active messages)";

}  // namespace

Command parse_command(std::span<char* const> arguments) {
  const std::map<std::string, Workload> workloads{{"put", Workload::put},
                                                  {"get", Workload::get},
                                                  {"fetch-add", Workload::fetch_add},
                                                  {"flags", Workload::flags},
                                                  {"put-rate", Workload::put_rate},
                                                  {"put-stream", Workload::put_stream},
                                                  {"get-stream", Workload::get_stream},
                                                  {"put-batch", Workload::put_batch},
                                                  {"get-batch", Workload::get_batch},
                                                  {"busy-get", Workload::busy_get},
                                                  {"active", Workload::active}};
  const std::map<std::string, std::size_t Command::*> options{{"--allocated", &Command::allocated},
                                                              {"--piece", &Command::piece}};
  Command defaults;
  defaults.milliseconds = 60;

  const Parser parser(usage);
  auto command = parse_pair_command(parser, arguments, workloads, options, defaults);
  parser.require(command.allocated <= 1, "--allocated is 0 or 1");
  parser.require(command.piece > 0 && command.piece % 8 == 0 && command.piece <= 65'536,
                 "--piece is a multiple of 8, from 8 to 65536");
  return command;
}

}  // namespace bench::one_sided
