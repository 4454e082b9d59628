#include "messaging/command.hpp"

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string_view>
#include <system_error>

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

void require(bool ok, const std::string& problem) {
  if (!ok) throw std::invalid_argument(problem + std::string(usage));
}

template <class Value>
Value look_up(const std::map<std::string, Value>& table, const std::string& name) {
  require(table.contains(name), "unknown argument '" + name + "'");
  return table.at(name);
}

std::size_t parse_number(const std::string& text) {
  std::size_t number = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  require(parsed.ec == std::errc{} && parsed.ptr == end, "'" + text + "' is not a whole number");
  return number;
}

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

  require(arguments.size() >= 2 && arguments.size() % 2 == 0, "an argument is missing");
  Command command{.workload = look_up(workloads, arguments[0]), .transport = arguments[1]};
  for (std::size_t at = 2; at < arguments.size(); at += 2) {
    command.*look_up(options, arguments[at]) = parse_number(arguments[at + 1]);
  }
  require(command.transport == "shm" || command.transport == "tcp", "the transport is shm or tcp");
  require(std::min({command.milliseconds, command.size, command.window, command.stride,
                    command.sample}) > 0,
          "only --compute-ms and --ignored-bits may be 0");
  require(command.size % 8 == 0 && command.stride % 8 == 0, "sizes are multiples of 8");
  require(command.size <= std::size_t{1} << 30U, "--size is at most 1 GiB");
  require(command.ignored_bits <= 32, "--ignored-bits is at most 32");
  return command;
}

void print_result(const Identity& identity, const Figures& figures) {
  std::cout << "{\"library\": " << std::quoted(identity.library)
            << ", \"version\": " << std::quoted(identity.version)
            << ", \"transport\": " << std::quoted(identity.transport);
  for (const auto& [name, value] : figures) std::cout << ", " << std::quoted(name) << ": " << value;
  std::cout << "}\n";
}

}  // namespace bench
