// The two sides of each test of tagged messages.
#pragma once

#include "perf/histogram.hpp"
#include "perf/side.hpp"

namespace headway::cli::perf {

void drive_latency(Side& side, Histogram& round_times);
void answer_latency(Side& side);

void drive_stream(Side& side, Histogram& round_times);
void answer_stream(Side& side);

void drive_overlap(Side& side, Histogram& round_times);
void answer_overlap(Side& side);

}  // namespace headway::cli::perf
