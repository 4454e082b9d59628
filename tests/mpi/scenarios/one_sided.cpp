// Each one-sided call, on each kind of window, in each kind of epoch.
#include <algorithm>
#include <array>
#include <cstring>

#include "harness.hpp"
#include "layout.hpp"
#include "window.hpp"

namespace headway::test {
namespace {

constexpr std::array epochs = {Epoch::fence, Epoch::post_and_start, Epoch::lock, Epoch::lock_all};

template <class Number>
void store_numbers(Window& window, const std::vector<Number>& numbers) {
  window.store(std::as_bytes(std::span(numbers)));
}

template <class Number>
std::vector<Number> load_numbers(const Window& window, std::size_t count = 1) {
  std::vector<Number> numbers(count);
  const Bytes bytes = window.load(static_cast<int>(count * sizeof(Number)));
  std::memcpy(numbers.data(), bytes.data(), bytes.size());
  return numbers;
}

std::vector<std::int64_t> from_every_rank(const std::vector<std::int64_t>& mine) {
  const int count = static_cast<int>(mine.size());
  std::vector<std::int64_t> all(mine.size() * static_cast<std::size_t>(ranks()));
  MPI_Allgather(mine.data(), count, MPI_INT64_T, all.data(), count, MPI_INT64_T, MPI_COMM_WORLD);
  return all;
}

// All the sizes go in one epoch, each at an odd offset and with a gap before it.
void put_and_get(Memory memory) {
  std::vector<Layout::Piece> pieces;
  int end = 0;
  for (const int size : sizes()) {
    if (size == 0) continue;
    pieces.push_back({(end + 1) | 1, size});
    end = pieces.back().offset + size;
  }
  const auto image = [&](int author, int seed) {
    Bytes bytes = blank(end + 1);
    for (const auto& [offset, size] : pieces) {
      std::copy_n(pattern(size, author, seed + size).begin(), size, bytes.begin() + offset);
    }
    return bytes;
  };

  Window window(memory, end + 1);
  for (int seed = 0; const Epoch epoch : epochs) {
    const Bytes out = image(rank(), ++seed);
    store_numbers(window, blank(end + 1));
    window.during(epoch, right(), [&] {
      for (const auto& [offset, size] : pieces) {
        MPI_Put(out.data() + offset, size, MPI_BYTE, right(), window.at(right(), offset), size,
                MPI_BYTE, window);
        window.count_access(right());
      }
    });
    check_same(window.load(end + 1), image(left(), seed));

    Bytes in = blank(end + 1);
    window.during(epoch, right(), [&] {
      for (const auto& [offset, size] : pieces) {
        MPI_Get(in.data() + offset, size, MPI_BYTE, right(), window.at(right(), offset), size,
                MPI_BYTE, window);
        window.count_access(right());
      }
    });
    check_same(in, out);
  }
}

void strided_put_and_get(Memory memory) {
  for (const int unit : {4, 5000}) {
    const Layout near = Layout::strided(3, 5 * unit, 6 * unit);
    const Layout far = Layout::strided(5, 3 * unit, 4 * unit);
    const Bytes out = near.spread(pattern(near.size(), rank(), unit));
    Bytes in = blank(near.extent());
    Window window(memory, far.extent());
    store_numbers(window, blank(far.extent()));
    window.during(Epoch::lock, right(), [&] {
      MPI_Put(out.data(), 1, near.type(), right(), window.at(right()), 1, far.type(), window);
      MPI_Win_flush(right(), window);
      MPI_Get(in.data(), 1, near.type(), right(), window.at(right()), 1, far.type(), window);
    });
    check_same(window.load(far.extent()), far.spread(pattern(far.size(), left(), unit)));
    check_same(in, out);
    window.count_access(right());
    window.count_access(right());
  }
}

// After a flush, the target has the data: it learns so by a message, inside the epoch.
void requests_and_flushes(Memory memory) {
  Window window(memory, largest_size());
  for (const int size : {8, largest_size()}) {
    Bytes out = pattern(size, rank(), size);
    Bytes in = blank(size);
    window.during(Epoch::lock_all, right(), [&] {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Rput(out.data(), size, MPI_BYTE, right(), window.at(right()), size, MPI_BYTE, window,
               &request);
      wait_for(request);
      std::fill(out.begin(), out.end(), 0);  // The buffer is ours again.
      MPI_Win_flush(right(), window);
      window.count_access(right());
      barrier();
      MPI_Rget(in.data(), size, MPI_BYTE, rank(), window.at(rank()), size, MPI_BYTE, window,
               &request);
      wait_for(request);
      check_same(in, pattern(size, left(), size));
      MPI_Rget(in.data(), size, MPI_BYTE, right(), window.at(right()), size, MPI_BYTE, window,
               &request);
      wait_for(request);
      window.count_access(right());
      check_same(in, pattern(size, rank(), size));
    });
  }
}

// Every rank works on the first one's numbers at once.
template <class Number, class Combine>
void accumulate_with(Window& window, Epoch epoch, MPI_Datatype type, MPI_Op operation, int count,
                     Combine combine) {
  const auto operands = [count](int author) {
    std::vector<Number> numbers(static_cast<std::size_t>(count));
    for (int index = 0; Number & each : numbers) {
      each = static_cast<Number>((++index * 37 + author * 101) % 199 - 99);
    }
    return numbers;
  };
  std::vector<Number> expected = operands(ranks());
  store_numbers(window, expected);
  const std::vector<Number> mine = operands(rank());
  window.during(epoch, 0, [&] {
    MPI_Accumulate(mine.data(), count, type, 0, window.at(0), count, type, operation, window);
    // How the others travel is the MPI's choice.
    if (count == 1) window.count_atomic(0, sizeof(Number));
  });
  if (rank() != 0) return;
  for (int peer = 0; peer < ranks(); ++peer) {
    std::transform(expected.begin(), expected.end(), operands(peer).begin(), expected.begin(),
                   combine);
  }
  check(load_numbers<Number>(window, expected.size()) == expected, "accumulated a wrong result");
}

void accumulate_numbers(Memory memory) {
  // The provider combines up to 256 integers at once. MPI does the rest by other means.
  const int many = 1000;
  const auto least = [](auto one, auto other) { return std::min(one, other); };
  const auto most = [](auto one, auto other) { return std::max(one, other); };
  Window window(memory, many * 8);
  for (const Epoch epoch : epochs) {
    accumulate_with<std::int64_t>(window, epoch, MPI_INT64_T, MPI_SUM, 1, std::plus());
  }
  const Epoch shared = Epoch::lock_all;
  accumulate_with<std::int64_t>(window, shared, MPI_INT64_T, MPI_SUM, many, std::plus());
  accumulate_with<std::int32_t>(window, shared, MPI_INT32_T, MPI_MIN, 5, least);
  accumulate_with<std::uint32_t>(window, shared, MPI_UINT32_T, MPI_MAX, 5, most);
  accumulate_with<std::uint64_t>(window, shared, MPI_UINT64_T, MPI_BXOR, 5, std::bit_xor());
  accumulate_with<double>(window, shared, MPI_DOUBLE, MPI_SUM, 5, std::plus());
}

// Every rank draws tickets from one counter, and no two get the same.
void fetch_and_add(Memory memory) {
  Window window(memory, 8);
  for (const Epoch epoch : epochs) {
    const std::int64_t one = 1;
    std::vector<std::int64_t> tickets(static_cast<std::size_t>(scaled(4, 100)), -1);
    store_numbers<std::int64_t>(window, {0});
    window.during(epoch, 0, [&] {
      for (std::int64_t& ticket : tickets) {
        MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0, window.at(0), MPI_SUM, window);
        window.count_atomic(0, 8);
      }
    });
    std::vector<std::int64_t> drawn = from_every_rank(tickets);
    std::sort(drawn.begin(), drawn.end());
    for (std::int64_t next = 0; const std::int64_t ticket : drawn) check_equal(ticket, next++);
    if (rank() == 0) check_equal(load_numbers<std::int64_t>(window)[0], std::ssize(drawn));
  }
}

void swap_and_read(Memory memory) {
  const auto numbers = [](int author) { return std::vector{author, -author - 1, author + 1000}; };
  Window window(memory, 16);
  store_numbers(window, numbers(rank()));
  const std::vector<int> mine = numbers(rank() + ranks());
  for (MPI_Op operation : {MPI_REPLACE, MPI_NO_OP}) {
    std::vector<int> before(3);
    window.during(Epoch::lock_all, right(), [&] {
      MPI_Get_accumulate(mine.data(), 3, MPI_INT, before.data(), 3, MPI_INT, right(),
                         window.at(right()), 3, MPI_INT, operation, window);
      window.count_atomic(right(), 12);
    });
    check(before == (operation == MPI_NO_OP ? mine : numbers(right())), "fetched wrong numbers");
    check(load_numbers<int>(window, 3) == numbers(left() + ranks()), "left wrong numbers");
  }
}

// Ranks try to write their names in an empty place of the last. The losers read the winner's.
void contend(Memory memory, bool takes_part) {
  const int last = ranks() - 1;
  const std::int64_t empty = -1;
  const std::int64_t name = rank();
  Window window(memory, 8);
  for (const Epoch epoch : epochs) {
    store_numbers<std::int64_t>(window, {empty});
    std::int64_t seen = -2;
    window.during(epoch, last, [&] {
      if (!takes_part) return;
      MPI_Compare_and_swap(&name, &empty, &seen, MPI_INT64_T, last, window.at(last), window);
      window.count_atomic(last, 8);
    });
    const std::int64_t winner = from_every_rank(load_numbers<std::int64_t>(window)).back();
    check(winner >= 0 && winner <= last, "nobody won");
    if (takes_part) check_equal(seen, winner == name ? empty : winner);
  }
}

void compare_and_swap(Memory memory) {
  if (ranks() > 1) contend(memory, rank() != ranks() - 1);
}

void compare_and_swap_with_owner(Memory memory) { contend(memory, true); }

// An exclusive lock alone keeps these additions from being lost.
void lock_excludes(Memory memory) {
  const int rounds = scaled(3, 50);
  Window window(memory, 8);
  store_numbers<std::int64_t>(window, {0});
  for (int round = 0; round < rounds; ++round) {
    std::int64_t value = -1;
    window.during(Epoch::lock, 0, [&] {
      MPI_Get(&value, 1, MPI_INT64_T, 0, window.at(0), 1, MPI_INT64_T, window);
      MPI_Win_flush(0, window);
      ++value;
      MPI_Put(&value, 1, MPI_INT64_T, 0, window.at(0), 1, MPI_INT64_T, window);
    });
    window.count_access(0);
    window.count_access(0);
  }
  if (rank() == 0) check_equal(load_numbers<std::int64_t>(window)[0], rounds * ranks());
}

}  // namespace

Scenarios window_scenarios() {
  const std::vector<std::pair<std::string, Memory>> memories = {
      {"allocated.", Memory::allocated},
      {"created.", Memory::created},
      {"dynamic.", Memory::dynamic},
      {"hinted.", Memory::hinted},
  };
  const std::vector<std::pair<std::string, void (*)(Memory)>> uses = {
      {"put_and_get", put_and_get},
      {"strided_put_and_get", strided_put_and_get},
      {"requests_and_flushes", requests_and_flushes},
      {"accumulate", accumulate_numbers},
      {"fetch_and_add", fetch_and_add},
      {"swap_and_read", swap_and_read},
      {"compare_and_swap", compare_and_swap},
      {"compare_and_swap_with_owner", compare_and_swap_with_owner},
      {"lock_excludes", lock_excludes},
  };
  Scenarios scenarios;
  for (const auto& memory : memories) {
    for (const auto& use : uses) {
      scenarios.push_back({memory.first + use.first, [=] { use.second(memory.second); }});
    }
  }
  return scenarios;
}

}  // namespace headway::test
