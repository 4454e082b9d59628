#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace headway::cli {

struct RunOptions {
  bool print = false;
  std::string report;  // Empty for none, `stderr`, or a file.
  std::vector<std::string> command;
};

// The command of `headway run` did not start.
struct CannotRun : std::runtime_error {
  CannotRun(const std::string& message, int exit_status)
      : std::runtime_error(message), status(exit_status) {}

  int status;  // What a shell would exit with.
};

// `headway run`: becomes the command, in an environment that puts MPI on the provider. Returns only
// if it was to print that environment instead.
void run_with_provider(const RunOptions& options);

}  // namespace headway::cli
