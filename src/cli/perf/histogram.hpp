#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace headway::cli::perf {

// Times, kept to within 0.2% in fixed memory however long a test runs.
class Histogram {
 public:
  using Seconds = std::chrono::duration<double>;

  Histogram();

  void add(std::chrono::nanoseconds time);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] Seconds total() const { return total_; }

  // The least time that `percent` of those added do not exceed. Needs at least one.
  [[nodiscard]] Seconds percentile(double percent) const;

 private:
  std::vector<std::uint64_t> buckets_;
  std::uint64_t count_ = 0;
  std::chrono::nanoseconds total_{};
};

// Adds the time from each lap to the next.
class Stopwatch {
 public:
  explicit Stopwatch(Histogram& times) : times_(times) {}

  void lap() {
    const Clock::time_point now = Clock::now();
    if (previous_ != Clock::time_point()) times_.add(now - previous_);
    previous_ = now;
  }

 private:
  using Clock = std::chrono::steady_clock;

  Histogram& times_;
  Clock::time_point previous_;
};

}  // namespace headway::cli::perf
