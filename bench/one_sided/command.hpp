// The command line that every one-sided benchmark takes.
#pragma once

#include <cstddef>
#include <span>

#include "support/pair_command.hpp"

namespace bench::one_sided {

enum class Workload {
  put,
  get,
  fetch_add,
  flags,
  put_rate,
  put_stream,
  get_stream,
  put_batch,
  get_batch,
  busy_get,
  active
};

// `usage` in command.cpp says what each member means.
struct Command : PairCommand {
  Workload workload = Workload::put;
  std::size_t allocated = 0;
  std::size_t piece = 4096;

  // Whether an access is only a load or a store.
  [[nodiscard]] bool mapped() const { return allocated != 0 && transport == "shm"; }
};

// Throws `std::invalid_argument`, with the usage, if `arguments` are bad.
Command parse_command(std::span<char* const> arguments);

}  // namespace bench::one_sided
