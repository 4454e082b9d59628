// The entry point.
#include <rdma/providers/fi_prov.h>

#include "boundary.hpp"
#include "domain.hpp"
#include "fabric.hpp"
#include "info.hpp"
#include "offer.hpp"
#include "report.hpp"

namespace headway::libfabric {
namespace {

int get_info(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
             const fi_info* hints, fi_info** result) noexcept {
  // A utility provider looks for something to run on. Logging that would hide the program's turn.
  constexpr std::uint64_t from_utility_provider = std::uint64_t{1} << 59U;
  if ((flags & from_utility_provider) != 0) return -FI_ENODATA;
  try {
    *result = make_info(version, {node, service, flags}, hints).release();
    return 0;
  } catch (...) {
    return current_code();
  }
}

int open_fabric(fi_fabric_attr* attributes, fid_fabric** result, void* context) {
  return open_object<Fabric>(result, required(attributes), context);
}

// At exit this comes before the library's own check for leftovers, and libfabric's cleanup may not.
[[gnu::destructor]] void unload() noexcept { Domain::stop_all(); }

}  // namespace

fi_provider& provider() noexcept {
  static constinit fi_provider own{
      .version = FI_VERSION(HEADWAY_VERSION_MAJOR, HEADWAY_VERSION_MINOR),
      .name = offer::name,
      .getinfo = get_info,
      .fabric = slot<open_fabric>,
      .cleanup = Domain::stop_all};
  return own;
}

}  // namespace headway::libfabric

extern "C" [[gnu::visibility("default")]] fi_provider* fi_prov_ini() noexcept {
  fi_provider& provider = headway::libfabric::provider();
  // libfabric passes over a provider that is older than the program. Later versions only add to
  // the structures that we use, and check the size of each table.
  provider.fi_version = fi_version();
  headway::libfabric::Report::define_setting();
  return &provider;
}
