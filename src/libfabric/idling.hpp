#pragma once

namespace headway::libfabric {

// MPI polls and never blocks, so a rank that waits would keep its CPU from the rank that it waits
// for. This has a thread whose polls find nothing yield, as often as its earlier yields suggest.
class Idling {
 public:
  // After a poll, with no lock held.
  static void note_poll(bool found) noexcept {
    if (found) {
      polls_left = pace;
    } else if (--polls_left == 0) [[unlikely]] {
      polls_left = pace = offer_cpu();
    }
  }

 private:
  // Polls between yields. A program may have several queues to look at.
  static constexpr int among_pollers = 4;
  static constexpr int alone = 512;
  static constexpr int beside_computation = 4096;  // Each yield then costs a whole time slice.

  // Returns the next pace.
  static int offer_cpu() noexcept;

  static inline constinit thread_local int pace = alone;
  static inline constinit thread_local int polls_left = alone;
};

}  // namespace headway::libfabric
