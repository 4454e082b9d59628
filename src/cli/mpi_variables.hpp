// What Open MPI, MPICH, their launchers and Slurm must be told, for a job to use the provider.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "system.hpp"

namespace headway::cli {

struct MpiVariables {
  Environment values;
  std::vector<std::string> overruled;  // Those of them for which the user had another value.
};

// The variables to set on top of `present`. One set serves every MPI, as the command may be a
// script that does not show which it starts. `report` is empty, or a value for FI_HEADWAY_REPORT.
MpiVariables mpi_variables(const Environment& present, const std::filesystem::path& provider_folder,
                           const std::string& report);

}  // namespace headway::cli
