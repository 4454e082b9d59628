// A derived type, together with a plain list of the bytes that it selects.
#pragma once

#include <algorithm>

#include "harness.hpp"

namespace headway::test {

class Layout {
 public:
  struct Piece {
    int offset;
    int size;
  };

  // Takes over `type`. The pieces are in the order that the type visits them.
  Layout(MPI_Datatype type, std::vector<Piece> pieces) : type_(type), pieces_(std::move(pieces)) {
    MPI_Type_commit(&type_);
    for (const auto& [offset, size] : pieces_) {
      size_ += size;
      extent_ = std::max(extent_, offset + size);
    }
  }
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;
  ~Layout() { MPI_Type_free(&type_); }

  static Layout strided(int count, int size, int stride) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector(count, size, stride, MPI_BYTE, &type);
    std::vector<Piece> pieces(static_cast<std::size_t>(count));
    for (int index = 0; Piece & piece : pieces) piece = {index++ * stride, size};
    return {type, pieces};
  }

  [[nodiscard]] MPI_Datatype type() const { return type_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] int extent() const { return extent_; }

  // Memory that holds `packed` in this layout, with blank gaps.
  [[nodiscard]] Bytes spread(const Bytes& packed) const {
    Bytes memory = blank(extent_);
    for (auto next = packed.begin(); const auto& [offset, size] : pieces_) {
      std::copy_n(next, size, memory.begin() + offset);
      next += size;
    }
    return memory;
  }

 private:
  MPI_Datatype type_;
  std::vector<Piece> pieces_;
  int size_ = 0;
  int extent_ = 0;
};

}  // namespace headway::test
