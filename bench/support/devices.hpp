// The RDMA devices of a run over verbs.
#pragma once

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "support/pair.hpp"

namespace bench {

// This side's device and port. BENCH_DEVICES names the leader's, then the other's.
inline std::string device_of(const Side& side) {
  const char* const value = secure_getenv("BENCH_DEVICES");
  const std::string both = value == nullptr ? "" : value;
  const std::size_t comma = both.find(',');
  std::string own = side.leads() ? both.substr(0, comma) : both.substr(comma + 1);
  if (comma == std::string::npos || own.find(':') == std::string::npos) {
    throw std::invalid_argument("name two ports, as in BENCH_DEVICES=rxe0:1,rxe1:1");
  }
  return own;
}

}  // namespace bench
