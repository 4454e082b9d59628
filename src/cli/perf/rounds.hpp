// The client's timed loops, for tagged and active messages alike.
#pragma once

#include <headway/request.hpp>

#include <cstdint>
#include <vector>

#include "perf/histogram.hpp"
#include "perf/side.hpp"

namespace headway::cli::perf {

// `ask(question, answer)` sends the one, and gives the request that fills the other.
//
// The clock is read while a message is on its way, so reading it adds nothing. That takes one
// exchange more than there are rounds.
template <class Ask>
void time_exchanges(Side& side, Histogram& round_times, Ask ask) {
  const Step& step = side.step;
  Payload& question = side.payloads[0];
  Payload& answer = side.payloads[1];
  question.fill(step.seed);
  await_signal(side.peer);
  Stopwatch stopwatch(round_times);
  for (std::uint64_t round = 0; round <= step.rounds; ++round) {
    question.stamp(step.seed + round);
    const Request arrival = ask(question.to_send(), answer.to_receive());
    stopwatch.lap();
    answer.check_stamp(arrival.get(), step.seed + round);
  }
  answer.check_filling(step.seed);
}

// A round ends when the receiver has checked all of it, not when the sends complete.
template <class Send>
void time_stream(Side& side, Histogram& round_times, Send send) {
  for (Payload& payload : side.payloads) payload.fill(side.step.seed);
  std::vector<Request> sends(side.payloads.size());
  std::uint64_t number = side.step.seed;
  await_signal(side.peer);
  Stopwatch stopwatch(round_times);
  stopwatch.lap();
  for (std::uint64_t round = 0; round < side.step.rounds; ++round) {
    for (std::size_t i = 0; i < sends.size(); ++i) {
      side.payloads[i].stamp(number++);
      sends[i] = send(side.payloads[i].to_send());
    }
    for (const Request& sent : sends) sent.get();
    await_signal(side.peer);
    stopwatch.lap();
  }
}

}  // namespace headway::cli::perf
