// The command line that every engine benchmark takes.
#pragma once

#include <chrono>
#include <cstddef>
#include <span>

#include "support/command.hpp"

namespace bench::engine {

enum class Workload { post_latency, post_rate, wake, timers, timer_bytes };

// `usage` in command.cpp says what each member means.
struct Command {
  Workload workload = Workload::post_latency;
  std::size_t milliseconds = 200;
  std::size_t pause_microseconds = 100;
  std::size_t descriptors = 10;
  std::size_t pending = 1000;
  std::size_t hot = 0;

  [[nodiscard]] double seconds() const { return static_cast<double>(milliseconds) / 1e3; }

  // A run that lasts this long is killed.
  [[nodiscard]] std::chrono::seconds limit() const {
    return std::chrono::seconds(60 + 2 * milliseconds / 1000);
  }
};

// Throws `std::invalid_argument`, with the usage, if `arguments` are bad.
Command parse_command(std::span<char* const> arguments);

}  // namespace bench::engine
