#include "perf/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace headway::cli::perf {
namespace {

// A bucket is named as a float is: by how many low bits a time loses, then the bits that it keeps.
constexpr std::size_t kept_bits = 10;
constexpr std::size_t kept_values = std::size_t{1} << kept_bits;

}  // namespace

Histogram::Histogram() : buckets_((64 - kept_bits + 1) * kept_values) {}

void Histogram::add(std::chrono::nanoseconds time) {
  const auto value = static_cast<std::uint64_t>(time.count());
  const auto lost_bits = static_cast<std::size_t>(std::bit_width(value / kept_values));
  ++buckets_[lost_bits * kept_values + (value >> lost_bits)];
  ++count_;
  total_ += time;
}

Histogram::Seconds Histogram::percentile(double percent) const {
  const auto rank =
      static_cast<std::uint64_t>(std::ceil(static_cast<double>(count_) * percent / 100));
  std::size_t bucket = 0;
  for (std::uint64_t seen = buckets_[0]; seen < std::clamp<std::uint64_t>(rank, 1, count_);) {
    seen += buckets_[++bucket];
  }
  return std::chrono::nanoseconds((bucket % kept_values) << (bucket / kept_values));
}

}  // namespace headway::cli::perf
