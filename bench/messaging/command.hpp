// The command line that every messaging benchmark takes.
#pragma once

#include <cstddef>
#include <span>

#include "support/pair_command.hpp"

namespace bench {

enum class Workload { latency, rate, stream, overlap, burst, match, idle, flood };

// `usage` in command.cpp says what each member means.
struct Command : PairCommand {
  Workload workload = Workload::latency;
  std::size_t compute_milliseconds = 200;
  std::size_t sample = 1;
  std::size_t ignored_bits = 0;
};

// Throws `std::invalid_argument`, with the usage, if `arguments` are bad.
Command parse_command(std::span<char* const> arguments);

}  // namespace bench
