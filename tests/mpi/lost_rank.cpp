// Usage: mpiexec -n RANKS lost_rank SIGNAL FILE
//
// Once every rank has talked to every other, the last raises the signal while the rest wait for it.
// FILE gets the pids of them all.
#include <mpi.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <span>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  if (arguments.size() != 3) return 2;
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int last = ranks - 1;

  std::vector<int> pids(static_cast<std::size_t>(ranks));
  const std::vector<int> own(pids.size(), getpid());
  MPI_Alltoall(own.data(), 1, MPI_INT, pids.data(), 1, MPI_INT, MPI_COMM_WORLD);
  if (rank == 0) {
    std::ofstream file(arguments[2]);
    for (const int pid : pids) file << pid << '\n';
  }
  MPI_Barrier(MPI_COMM_WORLD);

  if (rank == last) std::raise(std::stoi(arguments[1]));
  MPI_Recv(nullptr, 0, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  // Only the MPI may fail this job, so a receive that falsely succeeds must not.
  MPI_Abort(MPI_COMM_WORLD, 0);
}
