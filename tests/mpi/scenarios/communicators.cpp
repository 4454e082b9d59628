// An MPI keeps communicators apart by bits of the tag, and gives ranks new numbers in each.
#include <deque>

#include "harness.hpp"

namespace headway::test {
namespace {

// `to` and `from` are ranks in the communicator, and `author` is the world's name for `from`.
void exchange_in(MPI_Comm communicator, int to, int from, int author) {
  for (const int size : {8, 70'000}) {
    Exchange exchange(size, size, author);
    MPI_Request send = exchange.start_send(to, 1, communicator);
    check_status(exchange.receive(MPI_ANY_SOURCE, 1, communicator), from, 1, size);
    wait_for(send);
    exchange.verify();
  }
}

void duplicates_are_apart() {
  std::deque<Communicator> duplicates(static_cast<std::size_t>(scaled(8, 100)));
  std::vector<Exchange> exchanges;
  std::vector<MPI_Request> sends;
  sends.reserve(duplicates.size());
  for (int seed = 0; const Communicator& each : duplicates) {
    sends.push_back(exchanges.emplace_back(100, seed++).start_send(right(), 1, each));
  }
  for (std::size_t index = duplicates.size(); index-- > 0;) {
    exchanges[index].receive(MPI_ANY_SOURCE, MPI_ANY_TAG, duplicates[index]);
  }
  wait_for(sends);
  for (const Exchange& exchange : exchanges) exchange.verify();
}

void duplicate_in_the_background() {
  MPI_Comm handle = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_idup(MPI_COMM_WORLD, &handle, &request);
  exchange_in(MPI_COMM_WORLD, right(), left(), left());
  wait_for(request);
  exchange_in(Communicator(handle), right(), left(), left());
}

void reversed() {
  MPI_Comm handle = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank(), &handle);
  const int last = ranks() - 1;
  check_equal(rank(handle), last - rank());
  exchange_in(Communicator(handle), last - right(), last - left(), left());
}

// The even ranks are one group and the odd ranks another, and neighbours talk across.
void between_groups() {
  if (ranks() == 1) return;
  const int side = rank() % 2;
  MPI_Comm handle = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, side, rank(), &handle);
  const Communicator group(handle);
  MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, 1 - side, 2, &handle);
  const Communicator bridge(handle);
  if (const int partner = rank() ^ 1; partner < ranks()) {
    exchange_in(bridge, partner / 2, partner / 2, partner);
  }

  MPI_Intercomm_merge(bridge, side, &handle);
  const auto merged_rank = [](int peer) { return peer % 2 * ((ranks() + 1) / 2) + peer / 2; };
  exchange_in(Communicator(handle), merged_rank(right()), merged_rank(left()), left());
}

void neighbours() {
  const int from = left();
  const int to = right();
  const int weight = 1;
  MPI_Comm handle = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &from, &weight, 1, &to, &weight, MPI_INFO_NULL,
                                 0, &handle);
  const Communicator ring(handle);
  Exchange exchange(70'000, 0);
  MPI_Neighbor_alltoall(exchange.out(), exchange.size(), MPI_BYTE, exchange.in(), exchange.size(),
                        MPI_BYTE, ring);
  exchange.verify();
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
// Open MPI's ranks agree on such a communicator's number in untagged messages.
void from_a_group() {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &group);
  MPI_Comm handle = MPI_COMM_NULL;
  MPI_Comm_create_from_group(group, "ring", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &handle);
  MPI_Group_free(&group);
  exchange_in(Communicator(handle), right(), left(), left());
}
#endif

}  // namespace

Scenarios communicator_scenarios() {
  return {
    {"duplicates_are_apart", duplicates_are_apart},
        {"duplicate_in_the_background", duplicate_in_the_background}, {"reversed", reversed},
        {"between_groups", between_groups}, {"neighbours", neighbours},
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
        {"from_a_group", from_a_group},
#endif
  };
}

}  // namespace headway::test
