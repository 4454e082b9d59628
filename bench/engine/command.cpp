#include "engine/command.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

namespace bench::engine {
namespace {

constexpr std::string_view usage = R"(
Arguments: WORKLOAD [OPTION NUMBER]...
  post-latency  [--ms 200] [--pause-us 100]
                      a command for a loop that has been idle for the pause
  post-rate     [--ms 200]
                      commands from another thread, as fast as they go
  wake          [--ms 200] [--pause-us 100] [--descriptors 10]
                      a write to one of the descriptors that an idle loop watches
  timers        [--ms 200] [--pending 1000] [--hot 0]
                      cancel and start one of `hot` pending timers, or with 0 of all
  timer-bytes   [--pending 1000]
                      resident memory for each pending timer)";

}  // namespace

Command parse_command(std::span<char* const> arguments) {
  const std::map<std::string, Workload> workloads{{"post-latency", Workload::post_latency},
                                                  {"post-rate", Workload::post_rate},
                                                  {"wake", Workload::wake},
                                                  {"timers", Workload::timers},
                                                  {"timer-bytes", Workload::timer_bytes}};
  const std::map<std::string, std::size_t Command::*> options{
      {"--ms", &Command::milliseconds},
      {"--pause-us", &Command::pause_microseconds},
      {"--descriptors", &Command::descriptors},
      {"--pending", &Command::pending},
      {"--hot", &Command::hot}};

  const Parser parser(usage);
  parser.require(!arguments.empty(), "an argument is missing");
  Command command{.workload = parser.look_up(workloads, arguments[0])};
  parser.read_options(arguments.subspan(1), options, command);
  parser.require(std::min({command.milliseconds, command.pause_microseconds, command.descriptors,
                           command.pending}) > 0,
                 "only --hot may be 0");
  parser.require(std::max(command.descriptors, command.pending) <= 100'000'000,
                 "--descriptors and --pending are at most 100,000,000");
  parser.require(command.hot <= command.pending, "--hot is at most --pending");
  return command;
}

}  // namespace bench::engine
