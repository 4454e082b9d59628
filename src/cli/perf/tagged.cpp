#include "perf/tagged.hpp"

#include <headway/headway.hpp>

#include <future>
#include <utility>

#include "perf/rounds.hpp"

namespace headway::cli::perf {
namespace {

using Clock = std::chrono::steady_clock;

// Keeps this thread busy, and out of Headway.
void compute_for(std::chrono::nanoseconds time) {
  for (const Clock::time_point end = Clock::now() + time; Clock::now() < end;) {
  }
}

}  // namespace

void drive_latency(Side& side, Histogram& round_times) {
  time_exchanges(side, round_times, [peer = side.peer](SendBuffer question, ReceiveBuffer answer) {
    peer.send(question, data_tag).get();
    return peer.receive(answer, data_tag);
  });
}

void answer_latency(Side& side) {
  Payload& question = side.payloads[0];
  Payload& answer = side.payloads[1];
  answer.fill(side.step.seed);
  send_signal(side.peer);
  for (std::uint64_t round = 0; round <= side.step.rounds; ++round) {
    const Request arrival = side.peer.receive(question.to_receive(), data_tag);
    answer.stamp(side.step.seed + round);
    const Completion completion = arrival.get();
    side.peer.send(answer.to_send(), data_tag).get();
    question.check_stamp(completion, side.step.seed + round);
  }
  question.check_filling(side.step.seed);
}

void drive_stream(Side& side, Histogram& round_times) {
  time_stream(side, round_times,
              [peer = side.peer](SendBuffer payload) { return peer.send(payload, data_tag); });
}

void answer_stream(Side& side) {
  std::vector<Request> arrivals;
  arrivals.reserve(side.payloads.size());
  for (Payload& payload : side.payloads) {
    arrivals.push_back(side.peer.receive(payload.to_receive(), data_tag));
  }
  std::uint64_t number = side.step.seed;
  send_signal(side.peer);
  for (std::uint64_t round = 1; round <= side.step.rounds; ++round) {
    for (std::size_t i = 0; i < arrivals.size(); ++i) {
      side.payloads[i].check_stamp(arrivals[i].get(), number++);
      if (round < side.step.rounds)
        arrivals[i] = side.peer.receive(side.payloads[i].to_receive(), data_tag);
    }
    send_signal(side.peer);
  }
  for (const Payload& payload : side.payloads) payload.check_filling(side.step.seed);
}

// A round is timed from the send to the receiver's word that the last byte is in its buffer.
void drive_overlap(Side& side, Histogram& round_times) {
  Payload& payload = side.payloads[0];
  payload.fill(side.step.seed);
  for (std::uint64_t round = 0; round < side.step.rounds; ++round) {
    payload.stamp(side.step.seed + round);
    await_signal(side.peer);
    const Clock::time_point start = Clock::now();
    side.peer.send(payload.to_send(), data_tag).get();
    await_signal(side.peer);
    round_times.add(Clock::now() - start);
    send_signal(side.peer);
  }
}

void answer_overlap(Side& side) {
  Payload& payload = side.payloads[0];
  for (std::uint64_t round = 0; round < side.step.rounds; ++round) {
    std::promise<Completion> promise;
    std::future<Completion> arrival = promise.get_future();
    side.peer.receive(payload.to_receive(), data_tag)
        .then([peer = side.peer, promise = std::move(promise)](const Completion& result) mutable {
          peer.send({}, signal_tag).detach();
          promise.set_value(result);
        });
    // Nothing may throw while the receive borrows the payload. A lost peer fails it too.
    side.peer.send({}, signal_tag).wait();
    compute_for(side.step.compute);
    side.peer.receive({}, signal_tag).wait();
    const Completion completion = arrival.get();
    if (completion.error) throw Error(completion.error, completion.message());
    payload.check_stamp(completion, side.step.seed + round);
  }
  payload.check_filling(side.step.seed);
}

}  // namespace headway::cli::perf
