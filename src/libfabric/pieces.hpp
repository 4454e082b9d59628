#pragma once

#include <headway/buffer.hpp>

#include <sys/uio.h>

#include <array>
#include <span>
#include <vector>

#include "boundary.hpp"
#include "offer.hpp"

namespace headway::libfabric {

inline void check_size(std::size_t size, std::uint64_t flags = 0) {
  const std::size_t limit =
      (flags & FI_INJECT) != 0 ? offer::largest_inject : offer::largest_message;
  if (size > limit) [[unlikely]] {
    refuse(FI_EMSGSIZE, "the operation has {} bytes, and the most is {}", size, limit);
  }
}

// The program's memory for one call. This and `Pieces` serve the same templates.
template <class Byte>
struct Whole {
  Whole(const void* start, std::size_t bytes) noexcept
      : buffer(static_cast<Byte*>(const_cast<void*>(start)), bytes) {}

  [[nodiscard]] std::size_t size() const noexcept { return buffer.bytes().size(); }
  [[nodiscard]] std::span<const BasicBuffer<Byte>> list() const noexcept { return {&buffer, 1}; }

  BasicBuffer<Byte> buffer;
};

template <class Byte>
class Pieces {
 public:
  Pieces(const iovec* pieces, std::size_t count) { add_all(pieces, count, 1); }
  // Of an atomic operation, whose counts are of elements.
  Pieces(const fi_ioc* pieces, std::size_t count, std::size_t unit) {
    add_all(pieces, count, unit);
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::span<const BasicBuffer<Byte>> list() const noexcept {
    return std::span(list_).first(count_);
  }

 private:
  template <class Piece>
  void add_all(const Piece* pieces, std::size_t count, std::size_t unit) {
    if (count > list_.size()) {
      refuse(FI_EINVAL, "the operation has {} buffers, and the most is {}", count, list_.size());
    }
    if (count > 0) required(pieces);
    for (const auto& [start, length] : std::span(pieces, count)) {
      check_size(length);
      list_[count_++] = {static_cast<Byte*>(start), length * unit};
      size_ += length * unit;
    }
  }

  std::array<BasicBuffer<Byte>, offer::most_pieces> list_;
  std::size_t count_ = 0;
  std::size_t size_ = 0;
};

// Calls `use` with the memory in its simplest form.
template <class Byte, class Function>
auto with_memory(const iovec* pieces, std::size_t count, Function use) {
  if (count == 0) return use(Whole<Byte>(nullptr, 0));
  if (count == 1) return use(Whole<Byte>(required(pieces).iov_base, pieces->iov_len));
  return use(Pieces<Byte>(pieces, count));
}

inline std::vector<std::byte> joined(std::span<const SendBuffer> pieces) {
  std::vector<std::byte> bytes;
  for (const SendBuffer piece : pieces) {
    bytes.insert(bytes.end(), piece.bytes().begin(), piece.bytes().end());
  }
  return bytes;
}

}  // namespace headway::libfabric
