#include "idling.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <utility>

namespace headway::libfabric {

void Idling::offer_cpu() noexcept {
  static constinit thread_local long switches = 0;
  sched_yield();
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  crowded = std::exchange(switches, usage.ru_nivcsw) != usage.ru_nivcsw;
  polls_left = crowded ? 1 : polls_per_offer;
}

}  // namespace headway::libfabric
