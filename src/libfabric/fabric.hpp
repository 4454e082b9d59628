#pragma once

#include "boundary.hpp"

namespace headway::libfabric {

class Fabric final : public Object<fid_fabric> {
 public:
  Fabric(const fi_fabric_attr& attributes, void* context);

  // Before this version, the program's error entries and region attributes are shorter.
  [[nodiscard]] bool has_long_structures() const noexcept {
    return api_version >= FI_VERSION(1U, 5U);
  }

 private:
  int open_domain(fi_info* info, fid_domain** result, void* context);
  int open_domain_with(fi_info* info, fid_domain** result, std::uint64_t flags, void* context);
  int open_event_queue(fi_eq_attr* attributes, fid_eq** result, void* context);
  int try_wait(struct fid** objects, int count);
};

}  // namespace headway::libfabric
