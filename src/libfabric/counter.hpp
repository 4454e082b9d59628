#pragma once

#include <cstdint>
#include <thread>

#include "domain.hpp"

namespace headway::libfabric {

// Under its router's lock, which the program's calls take.
class Counter final : public Object<fid_cntr> {
 public:
  Counter(Domain& domain, const fi_cntr_attr& attributes, void* context);
  ~Counter();

  [[nodiscard]] Domain& domain() const noexcept { return *domain_; }
  // For the router.
  void count(bool failed) noexcept {
    ++(failed ? now_.failures : now_.successes);
    unreported_failure_ |= failed;
  }

  [[nodiscard]] bool may_sleep();
  int control(int command, void* argument) { return descriptor_.control(command, argument); }

 private:
  struct Values {
    std::uint64_t successes = 0;
    std::uint64_t failures = 0;

    friend bool operator==(const Values&, const Values&) = default;
  };
  using Which = std::uint64_t Values::*;

  template <Which which>
  std::uint64_t read();
  template <Which which, bool adds>
  int change(std::uint64_t value);
  int wait(std::uint64_t threshold, int timeout);

  Use<Domain> domain_;
  Router& router_;
  Values now_;
  Values seen_;  // By any read.
  // Any poll in the domain may count a failure, so a wait must also end for one from before it.
  bool unreported_failure_ = false;
  // What another thread has read may be news to the one that sleeps on the descriptor.
  std::thread::id sleeper_;
  Values seen_by_sleeper_;
  bool was_set_ = false;  // Since then. The same values may now be news.
  WaitDescriptor descriptor_;
};

}  // namespace headway::libfabric
