// MPI_THREAD_MULTIPLE: any thread may reap the completion that another waits for.
#include <array>
#include <deque>
#include <thread>

#include "harness.hpp"
#include "window.hpp"

namespace headway::test {
namespace {

constexpr int thread_count = 3;

int thread_rounds() { return scaled(48, 960) / ranks(); }

int size_in_round(int round) {
  constexpr std::array lengths = {8, 20'000, 100'000};
  return lengths.at(static_cast<std::size_t>(round) % lengths.size());
}

void in_threads(const std::function<void(int)>& body) {
  std::vector<std::thread> threads;
  threads.reserve(thread_count);
  for (int thread = 0; thread < thread_count; ++thread) threads.emplace_back(body, thread);
  for (std::thread& thread : threads) thread.join();
}

void own_tags() {
  in_threads([](int thread) {
    for (int round = 0; round < thread_rounds(); ++round) {
      Exchange exchange(size_in_round(round + thread), round * thread_count + thread);
      MPI_Request receive = exchange.post_receive(left(), thread);
      const auto send = round % 2 == 0 ? MPI_Send : MPI_Ssend;
      send(exchange.out(), exchange.size(), MPI_BYTE, right(), thread, MPI_COMM_WORLD);
      wait_for(receive);
      exchange.verify();
    }
  });
}

// The threads compete for messages by matched probes, and each message goes to just one.
void competing_probes() {
  std::deque<std::atomic<int>> arrivals(static_cast<std::size_t>(thread_rounds() * thread_count));
  in_threads([&](int thread) {
    std::vector<Exchange> mine;
    std::vector<MPI_Request> sends;
    for (int round = 0; round < thread_rounds(); ++round) {
      const int tag = round * thread_count + thread;
      sends.push_back(mine.emplace_back(size_in_round(tag), tag).start_send(right(), tag));
      MPI_Message message = MPI_MESSAGE_NULL;
      MPI_Status status{};
      MPI_Mprobe(left(), MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status);
      Exchange theirs(size_in_round(status.MPI_TAG), status.MPI_TAG);
      MPI_Mrecv(theirs.in(), theirs.size(), MPI_BYTE, &message, MPI_STATUS_IGNORE);
      theirs.verify();
      ++arrivals.at(static_cast<std::size_t>(status.MPI_TAG));
    }
    wait_for(sends);
  });
  for (const std::atomic<int>& count : arrivals) check_equal(count, 1);
}

void own_communicators() {
  const std::array<Communicator, thread_count> communicators;
  in_threads([&](int thread) {
    for (int round = 0; round < thread_rounds(); ++round) {
      int sum = rank() + thread * round;
      MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM,
                    communicators.at(static_cast<std::size_t>(thread)));
      check_equal(sum, ranks() * (ranks() - 1) / 2 + ranks() * thread * round);
      if (ranks() > 1) count_exchanged(sizeof sum, sizeof sum);
    }
  });
}

void shared_window() {
  const int slot = 20'000;
  const Window window(Memory::created, slot * thread_count);
  window.during(Epoch::lock_all, right(), [&] {
    in_threads([&](int thread) {
      const MPI_Aint place = window.at(right(), slot * thread);
      for (int round = 0; round < thread_rounds(); ++round) {
        const Bytes out = pattern(slot, thread, round);
        Bytes in = blank(slot);
        MPI_Put(out.data(), slot, MPI_BYTE, right(), place, slot, MPI_BYTE, window);
        MPI_Win_flush(right(), window);
        MPI_Get(in.data(), slot, MPI_BYTE, right(), place, slot, MPI_BYTE, window);
        MPI_Win_flush(right(), window);
        check_same(in, out);
        window.count_access(right());
        window.count_access(right());
      }
    });
  });
}

}  // namespace

Scenarios thread_scenarios() {
  return {
      {"own_tags", own_tags},
      {"competing_probes", competing_probes},
      {"own_communicators", own_communicators},
      {"shared_window", shared_window},
  };
}

}  // namespace headway::test
