#include "mpi_variables.hpp"

#include <fmt/format.h>

#include <array>
#include <set>
#include <sstream>
#include <stdexcept>

#include "text.hpp"

namespace headway::cli {
namespace {

using Names = std::set<std::string>;
using Words = std::vector<std::string>;

struct Choice {
  const char* name;
  const char* value;
};

// Each leaves no other network to fall back on, so that a job without the provider fails.
constexpr std::array choices{
    Choice{"FI_PROVIDER", "headway"},
    // Open MPI's messages.
    Choice{"OMPI_MCA_pml", "cm"},
    Choice{"OMPI_MCA_mtl", "ofi"},
    Choice{"OMPI_MCA_mtl_ofi_provider_include", "headway"},
    // Its windows. Those that it allocates within one host are plain shared memory whoever serves
    // them, so `sm` goes first: version 4.1's `rdma` crashes there in MPI_Compare_and_swap.
    Choice{"OMPI_MCA_osc", "sm,rdma"},
    Choice{"OMPI_MCA_osc_rdma_priority", "20"},
    Choice{"OMPI_MCA_osc_rdma_btls", "ofi"},
    Choice{"OMPI_MCA_btl", "self,ofi"},
    Choice{"OMPI_MCA_btl_ofi_provider_include", "headway"},
    // MPICH, which would use shared memory of its own within a host.
    Choice{"MPIR_CVAR_CH4_NETMOD", "ofi"},
    Choice{"MPIR_CVAR_NOLOCAL", "1"},
};

std::string value_of(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  return found == environment.end() ? std::string() : found->second;
}

Words split(const std::string& list, char separator) {
  Words words;
  std::istringstream stream(list);
  for (std::string word; std::getline(stream, word, separator);) {
    if (!word.empty()) words.push_back(word);
  }
  return words;
}

std::string joined(const Words& words, char separator) {
  return fmt::format("{}", fmt::join(words, std::string(1, separator)));
}

// `list`, whose items are NAME or NAME=VALUE, with each of `names` that it lacks.
std::string extended(const std::string& list, char separator, const Names& names) {
  Words items = split(list, separator);
  Names missing = names;
  for (const std::string& item : items) missing.erase(item.substr(0, item.find('=')));
  items.insert(items.end(), missing.begin(), missing.end());
  return joined(items, separator);
}

std::string provider_path(const std::string& present, const std::string& folder) {
  if (folder.find(':') != std::string::npos) {
    throw std::runtime_error(
        fmt::format("libfabric cannot search {}, as its name has a colon", folder));
  }
  // To libfabric, a leading @ is not part of a folder: it asks that their order be kept.
  const std::string mark = present.starts_with('@') ? "@" : "";
  Words folders = split(present.substr(mark.size()), ':');
  std::erase(folders, folder);
  folders.insert(folders.begin(), folder);
  return mark + joined(folders, ':');
}

void choose(const Environment& present, const Choice& choice, MpiVariables& result) {
  result.values[choice.name] = choice.value;
  const std::string before = value_of(present, choice.name);
  if (!before.empty() && before != choice.value) result.overruled.emplace_back(choice.name);
}

// Those of the variables that Headway and libfabric read in a rank.
Names read_by_libraries(const Environment& variables) {
  Names names;
  for (const auto& [name, value] : variables) {
    if (name.starts_with("HEADWAY_") || name.starts_with("FI_")) names.insert(name);
  }
  return names;
}

// Open MPI's launchers pass on only variables of their own, unless told of others.
void forward_by_open_mpi(const Environment& present, const Names& names, Environment& values) {
  // Version 5 takes patterns. The first two are its default.
  const std::string patterns = "PMIX_MCA_pmdl_ompi_include_envars";
  values[patterns] =
      extended(value_of(present, patterns), ',', {"OMPI_*", "OPAL_*", "FI_*", "HEADWAY_*"});

  // Version 4 has two lists and refuses a job that has both. Only the second may go with -x.
  const std::string list = "OMPI_MCA_mca_base_env_list";
  if (present.contains(list)) {
    const std::string delimiter = value_of(present, list + "_delimiter") + ';';
    values[list] = extended(present.at(list), delimiter.front(), names);
  } else {
    values[list + "_internal"] = extended(value_of(present, list + "_internal"), ';', names);
  }
}

// Hydra and srun pass on everything, unless these variables restrict them.
void forward_by_others(const Environment& present, Names names, MpiVariables& result) {
  if (present.contains("HYDRA_ENV")) choose(present, {"HYDRA_ENV", "all"}, result);

  for (const Choice& choice : choices) names.insert(choice.name);
  for (const char* const name : {"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"}) {
    const std::string list = value_of(present, name);
    const std::string first = keyword(list.substr(0, list.find(',')));
    if (list.empty() || first == "all") continue;
    result.values[name] = extended(first == "none" || first == "nil" ? "" : list, ',', names);
  }
}

}  // namespace

MpiVariables mpi_variables(const Environment& present, const std::filesystem::path& provider_folder,
                           const std::string& report) {
  MpiVariables result;
  for (const Choice& choice : choices) choose(present, choice, result);
  result.values["FI_PROVIDER_PATH"] =
      provider_path(value_of(present, "FI_PROVIDER_PATH"), provider_folder);
  if (!report.empty()) result.values["FI_HEADWAY_REPORT"] = report;

  Names names = read_by_libraries(present);
  names.merge(read_by_libraries(result.values));
  forward_by_open_mpi(present, names, result.values);
  forward_by_others(present, names, result);
  return result;
}

}  // namespace headway::cli
