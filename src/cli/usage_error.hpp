#pragma once

#include <stdexcept>

namespace headway::cli {

// The command line was wrong, and nothing was tried.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace headway::cli
