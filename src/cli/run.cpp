#include "run.hpp"

#include <headway/settings.hpp>

#include <fmt/format.h>

#include <filesystem>
#include <iostream>
#include <system_error>

#include "mpi_variables.hpp"
#include "system.hpp"
#include "text.hpp"
#include "usage_error.hpp"

namespace headway::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* provider_file = "libheadway-fi.so";

fs::path provider_folder() {
  const fs::path programs = own_path().parent_path();
  const fs::path installed = (programs / HEADWAY_BIN_TO_LIB / "libfabric").lexically_normal();
  const fs::path built = programs.parent_path() / "lib" / "libfabric";
  for (const fs::path& folder : {installed, built}) {
    if (fs::exists(folder / provider_file)) return folder;
  }
  throw std::runtime_error(fmt::format(
      "the libfabric provider {} is missing; it is built only where libfabric's headers are found",
      (installed / provider_file).string()));
}

std::string shell_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) {
    if (letter == '\'') quoted += "'\\'";
    quoted += letter;
  }
  return quoted + '\'';
}

[[noreturn]] void become(const std::vector<std::string>& command, const Environment& environment) {
  const std::error_code error = replace_process(command, environment);
  throw CannotRun(fmt::format("cannot run \"{}\": {}", command.front(), error.message()),
                  error == std::errc::no_such_file_or_directory ? 127 : 126);
}

}  // namespace

void run_with_provider(const RunOptions& options) {
  if (options.command.empty() && !options.print) {
    throw UsageError("name a command to run, as in: headway run -- mpirun -n 4 ./app");
  }
  if (!options.command.empty() && options.print) throw UsageError("--print takes no command");

  // In a rank, a bad setting would come out as the MPI's complaint that it has no network.
  static_cast<void>(Settings::from_environment());

  // Ranks may start in another folder.
  const bool to_file = !options.report.empty() && options.report != "stderr";
  const std::string report = to_file ? fs::absolute(options.report).string() : options.report;

  Environment present = environment();
  const MpiVariables variables = mpi_variables(present, provider_folder(), report);
  for (const std::string& name : variables.overruled) {
    std::cerr << printable(fmt::format("headway: warning: replacing {0}={1} with {0}={2}", name,
                                       present.at(name), variables.values.at(name)))
              << '\n';
  }

  for (const auto& [name, value] : variables.values) {
    if (options.print) output(fmt::format("export {}={}\n", name, shell_quoted(value)));
    present[name] = value;
  }
  if (!options.print) become(options.command, present);
}

}  // namespace headway::cli
