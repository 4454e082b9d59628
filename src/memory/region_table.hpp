#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <unordered_map>

#include "memory/region.hpp"

namespace headway::memory {

// One worker's open regions, which it does not own. With the context held. Every access finds its
// region here anew for each frame, so once one has been erased, nothing touches its memory.
class RegionTable {
 public:
  RegionTable() = default;
  RegionTable(const RegionTable&) = delete;
  RegionTable& operator=(const RegionTable&) = delete;
  ~RegionTable();

  // Throws Error.
  void insert(Region& region, std::optional<RegionKey> chosen);
  void erase(Region& region) noexcept;

  // By either of its names. Null if there is none.
  [[nodiscard]] Region* find(RegionKey name) noexcept {
    if (recent_ == nullptr || name != recent_name_) {
      const auto found = by_name_.find(name);
      recent_ = found == by_name_.end() ? nullptr : found->second;
      recent_name_ = name;
    }
    return recent_;
  }

  // The very one that had `handle`, for an access that was checked against it.
  [[nodiscard]] Region* find_again(RegionKey handle) noexcept {
    Region* const region = find(handle);
    return region != nullptr && region->handle() == handle ? region : nullptr;
  }

  // A region's pin that covers `memory`, or null. Valid until that region is erased. Throws
  // bad_alloc.
  [[nodiscard]] const Pin* pin_around(base::Bytes memory, Device& device);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] Arena& arena() noexcept { return arena_; }

 private:
  struct BufferOf {
    Region* region;
    std::size_t index;
  };
  using ByAddress = std::multimap<const std::byte*, BufferOf>;

  static ByAddress buffers_of(Region& region);
  Region* recent_ = nullptr;
  RegionKey recent_name_ = 0;
  std::unordered_map<RegionKey, Region*> by_name_;
  std::optional<ByAddress> by_address_;  // Kept from when a device first needs it.
  std::size_t size_ = 0;
  Arena arena_;
};

}  // namespace headway::memory
