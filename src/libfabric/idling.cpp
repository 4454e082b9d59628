#include "idling.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace headway::libfabric {
namespace {

// Whether another thread has been given this one's CPU since the last call.
bool was_displaced() noexcept {
  static constinit thread_local long times = 0;
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return std::exchange(times, usage.ru_nivcsw) != usage.ru_nivcsw;
}

}  // namespace

int Idling::offer_cpu() noexcept {
  // Open MPI may yield by itself, and a second yield for each poll would double every wait.
  if (was_displaced()) return std::max(pace, alone);
  const auto before = std::chrono::steady_clock::now();
  sched_yield();
  if (!was_displaced()) return alone;
  const bool lost_slice = std::chrono::steady_clock::now() - before > std::chrono::milliseconds(1);
  return lost_slice ? beside_computation : among_pollers;
}

}  // namespace headway::libfabric
