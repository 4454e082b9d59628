// The command line that every messaging benchmark takes.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "support/command.hpp"

namespace bench {

enum class Workload { latency, rate, stream, overlap, burst, match, idle, flood };

// `usage` in command.cpp says what each member means.
struct Command {
  Workload workload = Workload::latency;
  std::string transport;
  std::size_t milliseconds = 150;
  std::size_t size = std::size_t{64} << 10U;
  std::size_t window = 16;
  std::size_t stride = 1088;  // 17 cache lines, so that the stamps spread over the cache's sets.
  std::size_t compute_milliseconds = 200;
  std::size_t sample = 1;
  std::size_t ignored_bits = 0;

  [[nodiscard]] double seconds() const { return static_cast<double>(milliseconds) / 1e3; }
};

// Throws `std::invalid_argument`, with the usage, if `arguments` are bad.
Command parse_command(std::span<char* const> arguments);

}  // namespace bench
