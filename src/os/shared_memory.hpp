#pragma once

#include <cstddef>
#include <utility>

#include "base/bytes.hpp"
#include "os/handle.hpp"

namespace headway::os {

// Zeroed memory with no name and a sealed size, which costs nothing until it is touched.
Handle make_shared_memory(std::size_t size);

// A view of shared memory, which a forked child does not inherit.
class Mapping {
 public:
  Mapping() = default;
  // Throws Error unless `memory` has exactly this size and can never shrink, since touching a page
  // that a peer had cut off would kill this process.
  Mapping(const Handle& memory, std::size_t size);
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    Mapping previous(std::move(other));
    std::swap(bytes_, previous.bytes_);
    return *this;
  }
  ~Mapping();

  // `Layout` must be valid as zeros, and as anything that a peer may write.
  template <class Layout>
  [[nodiscard]] Layout& as() const noexcept {
    return *reinterpret_cast<Layout*>(bytes_.data());
  }

 private:
  base::MutableBytes bytes_;
};

}  // namespace headway::os
