#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "memory/access.hpp"
#include "protocol/remote/wire.hpp"

namespace headway::protocol {

// How a peer's adapter names one of that peer's regions.
class Exposure {
 public:
  // Null unless `parts` are Parts that make up the region. Throws bad_alloc.
  static std::shared_ptr<const Exposure> read(const wire::Mapping& grant, base::Bytes parts) {
    if (parts.size() % sizeof(wire::Part) != 0) return nullptr;
    auto exposure = std::make_shared<Exposure>();
    exposure->handle_ = grant.place;
    exposure->bounds_.rights = static_cast<Rights>(grant.rights) & Rights::all;
    for (; !parts.empty(); parts = parts.subspan(sizeof(wire::Part))) {
      const auto part = base::load<wire::Part>(parts.data());
      std::uint64_t& end = exposure->bounds_.size;
      if (part.size == 0 || part.size > grant.size - end) return nullptr;
      exposure->stretches_.push_back({end, part});
      end += part.size;
    }
    return exposure->bounds_.size == grant.size ? exposure : nullptr;
  }

  [[nodiscard]] RegionKey handle() const noexcept { return handle_; }
  [[nodiscard]] const memory::Bounds& bounds() const noexcept { return bounds_; }

  // As much of a range as lies in one part. It is within the bounds, and not empty.
  [[nodiscard]] wire::Part front(wire::Range range) const noexcept {
    const Stretch& stretch =
        *(std::ranges::upper_bound(stretches_, range.offset, {}, &Stretch::offset) - 1);
    const std::uint64_t within = range.offset - stretch.offset;
    return {stretch.part.place.after(within), std::min(range.size, stretch.part.size - within)};
  }

 private:
  struct Stretch {
    std::uint64_t offset;
    wire::Part part;
  };

  RegionKey handle_ = 0;
  memory::Bounds bounds_;
  std::vector<Stretch> stretches_;
};

}  // namespace headway::protocol
