// MPI as the benchmarks use it. Its default handler ends the job if a call fails.
#pragma once

#include <fcntl.h>
#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <span>
#include <string>

#include "messaging/workloads.hpp"
#include "support/payload.hpp"
#include "support/process.hpp"

namespace bench {

// Valid once MPI has started.
struct World {
  World() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }

  [[nodiscard]] int neighbour(int offset) const { return (rank + size + offset) % size; }

  int rank = 0;
  int size = 0;
};

// A `Backend` to one other rank.
class MpiLink {
 public:
  struct Request {
    MPI_Request handle = MPI_REQUEST_NULL;
  };

  explicit MpiLink(int peer) : peer_(peer) {}

  void send(Request& request, std::span<const Word> words, Tag tag) const {
    MPI_Isend(words.data(), static_cast<int>(words.size()), MPI_UINT64_T, peer_,
              static_cast<int>(tag), MPI_COMM_WORLD, &request.handle);
  }

  void receive(Request& request, std::span<Word> words, Tag tag) const {
    MPI_Irecv(words.data(), static_cast<int>(words.size()), MPI_UINT64_T, peer_,
              static_cast<int>(tag), MPI_COMM_WORLD, &request.handle);
  }

  static void wait(Request& request) {
    if (request.handle != MPI_REQUEST_NULL) MPI_Wait(&request.handle, MPI_STATUS_IGNORE);
  }

  static bool test(Request& request) {
    int done = 0;
    MPI_Test(&request.handle, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }

  // MPI has no call for this, but a probe that misses makes progress.
  void progress() const {
    constexpr int unused_tag = 999;
    int found = 0;
    MPI_Iprobe(peer_, unused_tag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  }

 protected:
  [[nodiscard]] int peer() const { return peer_; }

 private:
  int peer_;
};

// A ping-pong gains nothing from a request, and each MPI has a faster path without one.
class BlockingMpiLink : public MpiLink {
 public:
  using MpiLink::MpiLink;

  void send(Request& /*request*/, std::span<const Word> words, Tag tag) const {
    MPI_Send(words.data(), static_cast<int>(words.size()), MPI_UINT64_T, peer(),
             static_cast<int>(tag), MPI_COMM_WORLD);
  }
};

// Memory that every rank maps. MPI's own shared windows are missing where it has been told to treat
// its ranks as remote.
template <class Value>
SharedArray<Value> share(const World& world, std::size_t count) {
  const Descriptor own(memfd_create("bench", 0));
  require_system(ftruncate(*own, static_cast<off_t>(count * sizeof(Value))) == 0, "ftruncate");
  std::array<int, 2> place{getpid(), *own};
  MPI_Bcast(place.data(), place.size(), MPI_INT, 0, MPI_COMM_WORLD);
  const auto path = "/proc/" + std::to_string(place[0]) + "/fd/" + std::to_string(place[1]);
  const Descriptor first(world.rank == 0 ? dup(*own) : open(path.c_str(), O_RDWR));
  MPI_Barrier(MPI_COMM_WORLD);
  return SharedArray<Value>(count, *first);
}

}  // namespace bench
