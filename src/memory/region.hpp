#pragma once

#include <headway/region.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/clock.hpp"
#include "memory/access.hpp"
#include "memory/arena.hpp"
#include "memory/device.hpp"

namespace headway::memory {

// Memory that peers may use, while it is in a RegionTable. Under that table's context.
class Region {
 public:
  static constexpr std::size_t most_pinned_buffers = 1024;
  // These throw bad_alloc.
  Region(std::vector<base::MutableBytes> buffers, Rights rights);
  Region(SharedPages pages, Rights rights);

  [[nodiscard]] const Bounds& bounds() const noexcept { return bounds_; }
  // The two names of an open region. The handle is random; the key is too, unless it was chosen.
  [[nodiscard]] RegionKey handle() const noexcept { return handle_; }
  [[nodiscard]] RegionKey key() const noexcept { return key_; }
  [[nodiscard]] bool is_open() const noexcept { return open_; }
  // Null unless it has exactly one.
  [[nodiscard]] const std::byte* only_buffer() const noexcept {
    return buffers_.size() == 1 ? buffers_.front().data() : nullptr;
  }
  // Null unless peers can map it.
  [[nodiscard]] const SharedPages* pages() const noexcept { return pages_ ? &*pages_ : nullptr; }

  // As much of a range as lies in one buffer. It is within the bounds, and not empty.
  [[nodiscard]] base::MutableBytes front(std::uint64_t offset, std::size_t size) const noexcept {
    if (ends_.empty()) [[likely]] {
      return buffers_.front().subspan(offset, size);
    }
    const auto end = std::ranges::upper_bound(ends_, offset);
    const base::MutableBytes rest =
        buffers_[static_cast<std::size_t>(end - ends_.begin())].last(*end - offset);
    return rest.first(std::min(rest.size(), size));
  }

  // The ranges are within the bounds. `whole` is the size of the access that this is part of.
  void write(std::uint64_t offset, base::Bytes from, std::size_t whole) const noexcept;
  void read_tiny(std::uint64_t offset, base::MutableBytes into) const noexcept;

  // While it is open: one for each buffer, or none if it cannot be pinned.
  [[nodiscard]] Pins::List pins(Device& device) noexcept;
  [[nodiscard]] bool is_pinned() const noexcept { return !pins_.empty(); }

 private:
  friend class RegionTable;

  void open(RegionKey handle, RegionKey key) noexcept;
  void close() noexcept;

  Bounds bounds_;
  std::vector<base::MutableBytes> buffers_;  // None is empty.
  std::vector<std::uint64_t> ends_;          // Of each, if there are several.
  RegionKey handle_ = 0;
  RegionKey key_ = 0;
  bool open_ = false;
  std::optional<SharedPages> pages_;
  Pins pins_;
  base::Time pin_again_;  // After a failure. Trying for each access would cost more than copying.
};

}  // namespace headway::memory
