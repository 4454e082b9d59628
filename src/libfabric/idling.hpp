#pragma once

namespace headway::libfabric {

// MPI polls and never blocks, so a rank that waits would keep its CPU from the rank that it waits
// for. This has a thread whose polls find nothing yield now and then, and at every poll for as long
// as another thread takes the offer.
class Idling {
 public:
  // After a poll, with no lock held.
  static void note_poll(bool found) noexcept {
    if (found) {
      polls_left = crowded ? 1 : polls_per_offer;
    } else if (--polls_left == 0) [[unlikely]] {
      offer_cpu();
    }
  }

 private:
  static constexpr int polls_per_offer = 256;

  static void offer_cpu() noexcept;

  static inline constinit thread_local int polls_left = polls_per_offer;
  static inline constinit thread_local bool crowded = false;
};

}  // namespace headway::libfabric
