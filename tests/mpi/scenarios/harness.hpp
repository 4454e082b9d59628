// What the scenarios share. Each works on any number of ranks, most by sending round a ring.
#pragma once

#include <mpi.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headway::test {

struct Scenario {
  std::string name;
  std::function<void()> run;
};
using Scenarios = std::vector<Scenario>;

Scenarios mode_scenarios();
Scenarios matching_scenarios();
Scenarios probe_scenarios();
Scenarios error_scenarios();
Scenarios type_scenarios();
Scenarios collective_scenarios();
Scenarios communicator_scenarios();
Scenarios window_scenarios();
Scenarios thread_scenarios();
Scenarios progress_scenarios();

int rank(MPI_Comm communicator = MPI_COMM_WORLD);
int ranks(MPI_Comm communicator = MPI_COMM_WORLD);
inline int left() { return (rank() + ranks() - 1) % ranks(); }
inline int right() { return (rank() + 1) % ranks(); }
inline void barrier() { MPI_Barrier(MPI_COMM_WORLD); }
inline void wait_for(MPI_Request& request) { MPI_Wait(&request, MPI_STATUS_IGNORE); }
void wait_for(std::span<MPI_Request> requests);

// The first number by default, and the second if TEST_SCALE is "full".
int scaled(int quick, int full);
int largest_size();
// Sizes on both sides of each change of protocol.
std::vector<int> sizes();

// The least that this rank has given MPI to move. The launcher looks for it in Headway's report.
struct Tally {
  std::atomic<std::int64_t> sent = 0;
  std::atomic<std::int64_t> received = 0;
  std::atomic<std::int64_t> accesses = 0;
};
Tally& tally();
void count_exchanged(std::int64_t sent, std::int64_t received, int peer = left());

// A failed check ends the job, as does a failed MPI call.
using Place = std::source_location;
void announce(std::string_view scenario);
void check(bool holds, std::string_view what, Place place = Place::current());
void check_equal(std::int64_t actual, std::int64_t expected, Place place = Place::current());
void check_status(const MPI_Status& status, int source, int tag, int size,
                  Place place = Place::current());

using Bytes = std::vector<std::uint8_t>;
Bytes blank(int size);
// Contents that show any lost, moved or stale byte. A shorter pattern starts a longer one.
Bytes pattern(int size, int author, int seed);
void check_same(std::span<const std::uint8_t> actual, const Bytes& expected,
                Place place = Place::current());

// One message out and one in: by default to the right and from the left.
class Exchange {
 public:
  Exchange(int size, int seed, int from = left());

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] std::uint8_t* out() { return out_.data(); }
  [[nodiscard]] std::uint8_t* in() { return in_.data(); }

  MPI_Request start_send(int to, int tag, MPI_Comm communicator = MPI_COMM_WORLD);
  MPI_Request post_receive(int from, int tag, MPI_Comm communicator = MPI_COMM_WORLD);
  MPI_Status receive(int from, int tag, MPI_Comm communicator = MPI_COMM_WORLD);

  // Checks what came in and the bytes after it, and counts both messages.
  void verify(Place place = Place::current()) const;
  // Changes the contents, but not the addresses.
  void reseed(int seed);

 private:
  int size_;
  int seed_;
  int from_;
  Bytes out_;
  Bytes in_;
};

// Owns a communicator; by default, a duplicate of the world.
class Communicator {
 public:
  Communicator() { MPI_Comm_dup(MPI_COMM_WORLD, &handle_); }
  explicit Communicator(MPI_Comm handle) : handle_(handle) {}
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() { MPI_Comm_free(&handle_); }

  operator MPI_Comm() const { return handle_; }

 private:
  MPI_Comm handle_ = MPI_COMM_NULL;
};

}  // namespace headway::test
