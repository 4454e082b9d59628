#pragma once

#include <algorithm>
#include <cstddef>

#include "protocol/operation.hpp"
#include "protocol/remote/wire.hpp"

namespace headway::protocol {

// Walks the places in its region of a put or get, in step with its payload.
class PieceCursor {
 public:
  [[nodiscard]] bool at_start() const noexcept { return passed_ == 0; }
  [[nodiscard]] bool at_end(const Operation& access) const noexcept {
    return passed_ == access.completion.size;
  }

  // Moves past the next piece, or `limit` bytes of it.
  wire::Range take(const Operation& access, std::size_t limit) noexcept {
    const wire::Range whole =
        access.remote().batched
            ? wire::Range{access.extras->offsets[piece_], access.extras->pieces[piece_].size()}
            : wire::Range{access.remote().offset, access.completion.size};
    const wire::Range taken{whole.offset + within_,
                            std::min<std::uint64_t>(limit, whole.size - within_)};
    passed_ += taken.size;
    within_ += taken.size;
    if (within_ == whole.size) {
      ++piece_;
      within_ = 0;
    }
    return taken;
  }

 private:
  std::size_t piece_ = 0;
  std::size_t within_ = 0;
  std::size_t passed_ = 0;
};

}  // namespace headway::protocol
