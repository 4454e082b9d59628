#include "support/statistics.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>

namespace bench {

double quantile(std::vector<double> samples, double fraction) {
  std::ranges::sort(samples);
  const double rank = fraction * static_cast<double>(samples.size());
  const double value = samples.at(static_cast<std::size_t>(rank));
  const auto [first, last] = std::ranges::equal_range(samples, value);
  if (last - first == 1 || first == samples.begin() || last == samples.end()) return value;

  // Some counters step by 10 ns, which is 5% of a round trip through shared memory. So equal
  // samples are spread evenly between the midpoints to their neighbours.
  const double low = (*std::prev(first) + value) / 2;
  const double high = (value + *last) / 2;
  const auto below = static_cast<double>(first - samples.begin());
  return low + (high - low) * (rank - below) / static_cast<double>(last - first);
}

}  // namespace bench
