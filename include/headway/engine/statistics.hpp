/// @file
/// What an engine has done. These are snapshots that the caller owns.
#pragma once

#include <headway/export.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace headway {

/// How long after their time timers began to run.
struct Lateness {
  std::uint64_t count = 0;             ///< How many ran.
  std::chrono::nanoseconds total{};    ///< The sum.
  std::chrono::nanoseconds longest{};  ///< The worst.
};

/// The handlers of one context that have one name. It is kept for as long as any of them exists.
struct HandlerStatistics {
  std::string context;                     ///< The name of their context.
  std::string name;                        ///< Their name.
  std::size_t handlers = 0;                ///< How many there are.
  std::uint64_t calls = 0;                 ///< How often they ran.
  std::uint64_t misses = 0;                ///< How often one was due while its context was held.
  std::uint64_t exceptions = 0;            ///< How often one threw.
  std::chrono::nanoseconds longest_run{};  ///< For commands, of a batch of them.
  Lateness lateness;                       ///< For timers.
};

/// One engine.
struct HEADWAY_EXPORT EngineStatistics {
  bool running = false;                     ///< Whether its thread runs.
  std::uint64_t wake_ups = 0;               ///< How often its thread has woken from a sleep.
  Lateness lateness;                        ///< Of all its timers, past ones included.
  std::vector<HandlerStatistics> handlers;  ///< Its handlers, those of workers included.

  /// The same as lines of text.
  [[nodiscard]] std::string to_string() const;
};

/// One pump, or the one that drives a worker's transports.
struct PumpStatistics {
  std::uint64_t wake_ups = 0;   ///< How often the engine, having been idle, began to poll.
  std::uint64_t takeovers = 0;  ///< How often it took over from an application that had polled.
};

}  // namespace headway
