// What Headway adds to an MPI: one rank's transfer ends while its partner stays out of MPI. Without
// that, these hang. The partners signal through named pipes in their working folder.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "harness.hpp"
#include "window.hpp"

namespace headway::test {
namespace {

constexpr int large_size = 32 << 20;  // More than any queue or socket holds.

int partner() { return rank() ^ 1; }
bool has_partner() { return partner() < ranks(); }
bool stays_out() { return rank() % 2 == 1; }

// Returns when the partner has called it too: opening a pipe waits for its other end.
void meet() {
  static int meetings = 0;
  const std::string path =
      "meeting-" + std::to_string(rank() / 2) + '-' + std::to_string(++meetings);
  check(mkfifo(path.c_str(), 0600) == 0 || errno == EEXIST, "cannot make a pipe");
  const int pipe = open(path.c_str(), stays_out() ? O_RDONLY : O_WRONLY);
  check(pipe >= 0, "cannot open a pipe");
  close(pipe);
  if (stays_out()) unlink(path.c_str());
}

// `start` runs on one partner, which then makes no MPI call until `work` has ended on the other.
void while_partner_is_away(const std::function<void()>& start, const std::function<void()>& work) {
  if (stays_out()) start();
  meet();
  if (!stays_out()) work();
  meet();
}

void receiver_is_away() {
  if (!has_partner()) return;
  Bytes data = stays_out() ? blank(large_size) : pattern(large_size, rank(), 1);
  MPI_Request receive = MPI_REQUEST_NULL;
  while_partner_is_away(
      [&] { MPI_Irecv(data.data(), large_size, MPI_BYTE, partner(), 1, MPI_COMM_WORLD, &receive); },
      [&] { MPI_Send(data.data(), large_size, MPI_BYTE, partner(), 1, MPI_COMM_WORLD); });
  wait_for(receive);
  if (stays_out()) check_same(data, pattern(large_size, partner(), 1));
  count_exchanged(stays_out() ? 0 : large_size, stays_out() ? large_size : 0);
}

void sender_is_away() {
  if (!has_partner()) return;
  Bytes data = stays_out() ? pattern(large_size, rank(), 2) : blank(large_size);
  MPI_Request send = MPI_REQUEST_NULL;
  while_partner_is_away(
      [&] { MPI_Isend(data.data(), large_size, MPI_BYTE, partner(), 2, MPI_COMM_WORLD, &send); },
      [&] {
        MPI_Recv(data.data(), large_size, MPI_BYTE, partner(), 2, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        check_same(data, pattern(large_size, partner(), 2));
      });
  wait_for(send);
  count_exchanged(stays_out() ? large_size : 0, stays_out() ? 0 : large_size);
}

void target_is_away() {
  const int size = largest_size();
  const Window window(Memory::created, size);
  const Bytes out = pattern(size, rank(), 3);
  Bytes in = blank(size);
  const auto put_and_fetch_back = [&] {
    MPI_Put(out.data(), size, MPI_BYTE, partner(), 0, size, MPI_BYTE, window);
    MPI_Win_flush(partner(), window);
    MPI_Get(in.data(), size, MPI_BYTE, partner(), 0, size, MPI_BYTE, window);
    MPI_Win_flush(partner(), window);
    check_same(in, out);
    window.count_access(partner());
    window.count_access(partner());
  };
  window.during(Epoch::lock_all, partner(), [&] {
    barrier();  // MPICH asks for locks by message, which only the target's own calls answer.
    if (has_partner()) while_partner_is_away([] {}, put_and_fetch_back);
  });
  if (stays_out()) check_same(window.load(size), pattern(size, partner(), 3));
}

}  // namespace

Scenarios progress_scenarios() {
  return {
      {"receiver_is_away", receiver_is_away},
      {"sender_is_away", sender_is_away},
      {"target_is_away", target_is_away},
  };
}

}  // namespace headway::test
