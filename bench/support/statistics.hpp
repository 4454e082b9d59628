#pragma once

#include <vector>

namespace bench {

// The value that `fraction` of the samples lie below.
double quantile(std::vector<double> samples, double fraction);

inline double median(const std::vector<double>& samples) { return quantile(samples, 0.5); }

}  // namespace bench
