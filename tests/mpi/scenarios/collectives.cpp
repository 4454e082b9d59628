// Collectives, blocking and not. Their algorithms vary, so each counts only the bytes that any
// algorithm must move.
#include "harness.hpp"

namespace headway::test {
namespace {

using Numbers = std::vector<std::int64_t>;

// Calls the first function, or else starts the second and waits for it.
template <class Blocking, class Starting, class... Arguments>
void collect(bool blocks, Blocking call, Starting start, Arguments... arguments) {
  if (blocks) {
    call(arguments..., MPI_COMM_WORLD);
    return;
  }
  MPI_Request request = MPI_REQUEST_NULL;
  start(arguments..., MPI_COMM_WORLD, &request);
  wait_for(request);
}

// One block for each rank, end to end.
Bytes blocks_of(const std::function<Bytes(int)>& block) {
  Bytes all;
  for (int peer = 0; peer < ranks(); ++peer) {
    const Bytes next = block(peer);
    all.insert(all.end(), next.begin(), next.end());
  }
  return all;
}

// The sum of what the ranks from `first` to `last` contribute to a reduction.
Numbers contributions(int count, int first, int last) {
  Numbers sum(static_cast<std::size_t>(count));
  for (std::int64_t peer = first; peer <= last; ++peer) {
    for (std::int64_t index = 0; std::int64_t & each : sum) each += (peer + 1) * (++index + peer);
  }
  return sum;
}

void count_collective(int sent, int received) {
  if (ranks() > 1) count_exchanged(sent, received);
}

void broadcast(bool blocks, int size) {
  for (const int root : {0, ranks() - 1}) {
    const bool is_root = rank() == root;
    Bytes data = is_root ? pattern(size, root, size) : blank(size);
    collect(blocks, MPI_Bcast, MPI_Ibcast, data.data(), size, MPI_BYTE, root);
    check_same(data, pattern(size, root, size));
    count_collective(is_root ? size : 0, is_root ? 0 : size);
  }
}

void gather_and_scatter(bool blocks, int size) {
  const int root = ranks() / 2;
  const Bytes mine = pattern(size, rank(), size);
  Bytes all = blank(size * ranks());
  collect(blocks, MPI_Gather, MPI_Igather, mine.data(), size, MPI_BYTE, all.data(), size, MPI_BYTE,
          root);
  if (rank() == root)
    check_same(all, blocks_of([&](int peer) { return pattern(size, peer, size); }));
  Bytes back = blank(size);
  collect(blocks, MPI_Scatter, MPI_Iscatter, all.data(), size, MPI_BYTE, back.data(), size,
          MPI_BYTE, root);
  check_same(back, mine);
  const int moved = rank() == root ? size * (ranks() - 1) : size;
  count_collective(moved, moved);
}

void all_gather(bool blocks, int size) {
  const Bytes mine = pattern(size, rank(), size);
  Bytes all = blank(size * ranks());
  collect(blocks, MPI_Allgather, MPI_Iallgather, mine.data(), size, MPI_BYTE, all.data(), size,
          MPI_BYTE);
  check_same(all, blocks_of([&](int peer) { return pattern(size, peer, size); }));
  count_collective(size, size * (ranks() - 1));
}

void all_to_all(bool blocks, int size) {
  const Bytes out = blocks_of([&](int peer) { return pattern(size, rank(), peer); });
  Bytes in = blank(size * ranks());
  collect(blocks, MPI_Alltoall, MPI_Ialltoall, out.data(), size, MPI_BYTE, in.data(), size,
          MPI_BYTE);
  check_same(in, blocks_of([&](int peer) { return pattern(size, peer, rank()); }));
  count_collective(size * (ranks() - 1), size * (ranks() - 1));
}

void uneven_all_to_all(bool blocks, int size) {
  const auto length = [&](int peer) { return (rank() + peer + 1) % 3 * size / 2; };
  std::vector<int> lengths;
  std::vector<int> offsets;
  int total = 0;
  for (int peer = 0; peer < ranks(); ++peer) {
    offsets.push_back(total);
    total += lengths.emplace_back(length(peer));
  }
  const Bytes out = blocks_of([&](int peer) { return pattern(length(peer), rank(), peer); });
  Bytes in = blank(total);
  collect(blocks, MPI_Alltoallv, MPI_Ialltoallv, out.data(), lengths.data(), offsets.data(),
          MPI_BYTE, in.data(), lengths.data(), offsets.data(), MPI_BYTE);
  check_same(in, blocks_of([&](int peer) { return pattern(length(peer), peer, rank()); }));
  count_collective(total - length(rank()), total - length(rank()));
}

void reductions(bool blocks, int size) {
  const int count = size / 8;
  const int last = ranks() - 1;
  const Numbers mine = contributions(count, rank(), rank());
  const Numbers sum = contributions(count, 0, last);

  Numbers result(mine.size());
  collect(blocks, MPI_Reduce, MPI_Ireduce, mine.data(), result.data(), count, MPI_INT64_T, MPI_SUM,
          last);
  check(rank() != last || result == sum, "MPI_Reduce gave a wrong sum");
  count_collective(rank() == last ? 0 : size, rank() == last ? size : 0);

  result = mine;
  collect(blocks, MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, result.data(), count, MPI_INT64_T,
          MPI_SUM);
  check(result == sum, "MPI_Allreduce gave a wrong sum");
  count_collective(size, size);

  result.assign(mine.size(), 0);
  collect(blocks, MPI_Scan, MPI_Iscan, mine.data(), result.data(), count, MPI_INT64_T, MPI_SUM);
  check(result == contributions(count, 0, rank()), "MPI_Scan gave a wrong sum");
  count_collective(rank() == last ? 0 : size, rank() == 0 ? 0 : size);
}

void reduce_and_scatter(bool blocks, int size) {
  const int count = size / 8;
  const Numbers mine = contributions(count * ranks(), rank(), rank());
  const Numbers sum = contributions(count * ranks(), 0, ranks() - 1);
  Numbers share(static_cast<std::size_t>(count));
  collect(blocks, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, mine.data(), share.data(),
          count, MPI_INT64_T, MPI_SUM);
  const auto start = sum.begin() + count * rank();
  check(share == Numbers(start, start + count), "MPI_Reduce_scatter_block gave a wrong sum");
  count_collective(size * (ranks() - 1), size);
}

// The last rank enters the barrier only when the first has seen that it does not end.
void barrier_holds() {
  const int last = ranks() - 1;
  if (last == 0) return;
  Exchange word(8, 0, 0);
  if (rank() == last) word.receive(0, 1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  if (rank() == 0) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    check(done == 0, "a barrier ended before every rank had entered it");
    MPI_Send(word.out(), word.size(), MPI_BYTE, last, 1, MPI_COMM_WORLD);
  }
  wait_for(request);
}

void overlapping_broadcasts() {
  const int size = 70'000;
  std::vector<Bytes> data;
  std::vector<MPI_Request> requests;
  for (int root = 0; root < ranks(); ++root) {
    data.push_back(rank() == root ? pattern(size, root, 0) : blank(size));
    MPI_Ibcast(data.back().data(), size, MPI_BYTE, root, MPI_COMM_WORLD, &requests.emplace_back());
  }
  wait_for(requests);
  for (int root = 0; const Bytes& each : data) check_same(each, pattern(size, root++, 0));
  count_collective(size, size * (ranks() - 1));
}

std::function<void()> in_both_forms(void (*collective)(bool, int)) {
  return [collective] {
    for (const int size : {8, 10'000, largest_size() / ranks() / 8 * 8}) {
      for (const bool blocks : {true, false}) collective(blocks, size);
    }
  };
}

}  // namespace

Scenarios collective_scenarios() {
  return {
      {"barrier_holds", barrier_holds},
      {"broadcast", in_both_forms(broadcast)},
      {"gather_and_scatter", in_both_forms(gather_and_scatter)},
      {"all_gather", in_both_forms(all_gather)},
      {"all_to_all", in_both_forms(all_to_all)},
      {"uneven_all_to_all", in_both_forms(uneven_all_to_all)},
      {"reductions", in_both_forms(reductions)},
      {"reduce_and_scatter", in_both_forms(reduce_and_scatter)},
      {"overlapping_broadcasts", overlapping_broadcasts},
  };
}

}  // namespace headway::test
