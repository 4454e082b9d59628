#include "memory/region_table.hpp"

#include "base/failure.hpp"
#include "os/crypto.hpp"

namespace headway::memory {

RegionTable::~RegionTable() {
  for (const auto& [name, region] : by_name_) region->close();
}

void RegionTable::insert(Region& region, std::optional<RegionKey> chosen) {
  if (chosen && by_name_.contains(*chosen)) {
    throw base::failure(Errc::duplicate_id, "the worker has a region with key {:#x} already",
                        *chosen);
  }
  const auto unused_name = [this] {
    RegionKey name = 0;
    while (name == 0 || by_name_.contains(name)) name = os::random<RegionKey>();
    return name;
  };
  // Never the key itself, which the program may choose again for another region.
  const RegionKey handle = unused_name();
  const RegionKey key = chosen ? *chosen : unused_name();
  by_name_.emplace(handle, &region);
  try {
    by_name_.emplace(key, &region);
  } catch (const std::bad_alloc&) {
    by_name_.erase(handle);
    throw;
  }
  region.open(handle, key);
  ++size_;
}

void RegionTable::erase(Region& region) noexcept {
  by_name_.erase(region.handle());
  by_name_.erase(region.key());
  recent_ = nullptr;
  --size_;
  region.close();
}

}  // namespace headway::memory
