// Derived types, which an MPI either packs or hands over as a list of buffers.
#include <array>

#include "harness.hpp"
#include "layout.hpp"

namespace headway::test {
namespace {

void pass_round(const Layout& from, const Layout& to) {
  const int size = from.size();
  const Bytes out = from.spread(pattern(size, rank(), size));
  Bytes in = blank(to.extent());
  MPI_Status status{};
  MPI_Sendrecv(out.data(), 1, from.type(), right(), 1, in.data(), 1, to.type(), left(), 1,
               MPI_COMM_WORLD, &status);
  check_status(status, left(), 1, size);
  check_same(in, to.spread(pattern(size, left(), size)));
  count_exchanged(size, size);
}

void pass_both_ways(const Layout& layout) {
  const Layout plain = Layout::strided(1, layout.size(), 0);
  pass_round(layout, layout);
  pass_round(layout, plain);
  pass_round(plain, layout);
}

void vectors() {
  // The provider takes lists of up to 16 buffers.
  for (const int count : {2, 16, 17}) {
    for (const int size : {3, 2000, largest_size() / 16}) {
      pass_both_ways(Layout::strided(count, size, size + 5));
    }
  }
  pass_both_ways(Layout::strided(largest_size() / 64, 8, 24));
}

void unlike_vectors() {
  for (const int unit : {10, 10'000}) {
    pass_round(Layout::strided(3, 5 * unit, 6 * unit), Layout::strided(5, 3 * unit, 4 * unit));
  }
}

void indexed_out_of_order() {
  for (const int unit : {1, 20'000}) {
    const std::array lengths = {3 * unit, 0, unit, 2 * unit};
    const std::array offsets = {7 * unit, 5 * unit, 0, 2 * unit};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_indexed(4, lengths.data(), offsets.data(), MPI_BYTE, &type);
    pass_both_ways({type, {{7 * unit, 3 * unit}, {0, unit}, {2 * unit, 2 * unit}}});
  }
}

void structure() {
  const std::array lengths = {3, 2, 1};
  const std::array<MPI_Aint, 3> offsets = {0, 8, 28};
  const std::array types = {MPI_CHAR, MPI_INT64_T, MPI_INT32_T};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(3, lengths.data(), offsets.data(), types.data(), &type);
  const Layout layout(type, {{0, 3}, {8, 16}, {28, 4}});
  pass_round(layout, layout);
}

void subarray() {
  const std::array whole = {400, 500};
  const std::array part = {300, 250};
  const std::array corner = {7, 11};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_subarray(2, whole.data(), part.data(), corner.data(), MPI_ORDER_C, MPI_BYTE,
                           &type);
  std::vector<Layout::Piece> rows(static_cast<std::size_t>(part[0]));
  for (int row = corner[0]; auto& piece : rows) piece = {row++ * whole[1] + corner[1], part[1]};
  pass_both_ways({type, rows});
}

}  // namespace

Scenarios type_scenarios() {
  return {
      {"vectors", vectors},
      {"unlike_vectors", unlike_vectors},
      {"indexed_out_of_order", indexed_out_of_order},
      {"structure", structure},
      {"subarray", subarray},
  };
}

}  // namespace headway::test
