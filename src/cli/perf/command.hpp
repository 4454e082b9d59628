#pragma once

#include <optional>
#include <string>

namespace headway::cli::perf {

// Given with --listen to the process that perf starts for itself, which prints only its address.
inline constexpr const char* second_process_flag = "--second-process";

// The command line of `headway perf`, as typed.
struct Options {
  std::string test;
  std::optional<std::string> transport;
  std::optional<std::string> sizes;
  std::optional<std::string> memory;
  std::optional<std::string> window;
  std::optional<std::string> listen;
  std::optional<std::string> connect;
  double seconds = 0.5;
  bool json = false;
  bool second_process = false;
};

void run(const Options& options);

}  // namespace headway::cli::perf
