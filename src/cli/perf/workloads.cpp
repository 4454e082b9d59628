#include "perf/workloads.hpp"

#include <headway/headway.hpp>

#include <future>
#include <utility>

namespace headway::cli::perf {
namespace {

using Clock = std::chrono::steady_clock;

void send_signal(Peer peer) { peer.send({}, signal_tag).get(); }

void await_signal(Peer peer) { peer.receive({}, signal_tag).get(); }

// Keeps this thread busy, and out of Headway.
void compute_for(std::chrono::nanoseconds time) {
  for (const Clock::time_point end = Clock::now() + time; Clock::now() < end;) {
  }
}

}  // namespace

void Workload::prepare(const Step& step) {
  if (step.size != step_.size) payloads_.clear();
  step_ = step;
  const std::size_t count = messages_per_round(step);
  if (payloads_.size() > count) payloads_.clear();
  while (payloads_.size() < count) payloads_.emplace_back(step.size);
}

void Workload::drive(Histogram& round_times) {
  switch (step_.test) {
    case Test::latency: drive_latency(round_times); break;
    case Test::rate:
    case Test::bandwidth: drive_stream(round_times); break;
    case Test::overlap: drive_overlap(round_times); break;
  }
}

void Workload::answer() {
  switch (step_.test) {
    case Test::latency: answer_latency(); break;
    case Test::rate:
    case Test::bandwidth: answer_stream(); break;
    case Test::overlap: answer_overlap(); break;
  }
}

// The clock is read while a message is on its way, so reading it adds nothing. That takes one
// exchange more than there are rounds.
void Workload::drive_latency(Histogram& round_times) {
  Payload& question = payloads_[0];
  Payload& answer = payloads_[1];
  question.fill(step_.seed);
  await_signal(peer_);
  Clock::time_point previous;
  for (std::uint64_t round = 0; round <= step_.rounds; ++round) {
    question.stamp(step_.seed + round);
    peer_.send(question.to_send(), data_tag).get();
    const Request arrival = peer_.receive(answer.to_receive(), data_tag);
    const Clock::time_point now = Clock::now();
    if (round > 0) round_times.add(now - previous);
    previous = now;
    answer.check_stamp(arrival.get(), step_.seed + round);
  }
  answer.check_filling(step_.seed);
}

void Workload::answer_latency() {
  Payload& question = payloads_[0];
  Payload& answer = payloads_[1];
  answer.fill(step_.seed);
  send_signal(peer_);
  for (std::uint64_t round = 0; round <= step_.rounds; ++round) {
    const Request arrival = peer_.receive(question.to_receive(), data_tag);
    answer.stamp(step_.seed + round);
    const Completion completion = arrival.get();
    peer_.send(answer.to_send(), data_tag).get();
    question.check_stamp(completion, step_.seed + round);
  }
  question.check_filling(step_.seed);
}

// A round ends when the receiver has checked all of it, not when the sends complete.
void Workload::drive_stream(Histogram& round_times) {
  for (Payload& payload : payloads_) payload.fill(step_.seed);
  std::vector<Request> sends(payloads_.size());
  std::uint64_t number = step_.seed;
  await_signal(peer_);
  Clock::time_point previous = Clock::now();
  for (std::uint64_t round = 0; round < step_.rounds; ++round) {
    for (std::size_t i = 0; i < sends.size(); ++i) {
      payloads_[i].stamp(number++);
      sends[i] = peer_.send(payloads_[i].to_send(), data_tag);
    }
    for (const Request& send : sends) send.get();
    await_signal(peer_);
    const Clock::time_point now = Clock::now();
    round_times.add(now - std::exchange(previous, now));
  }
}

void Workload::answer_stream() {
  std::vector<Request> arrivals;
  arrivals.reserve(payloads_.size());
  for (Payload& payload : payloads_) {
    arrivals.push_back(peer_.receive(payload.to_receive(), data_tag));
  }
  std::uint64_t number = step_.seed;
  send_signal(peer_);
  for (std::uint64_t round = 1; round <= step_.rounds; ++round) {
    for (std::size_t i = 0; i < arrivals.size(); ++i) {
      payloads_[i].check_stamp(arrivals[i].get(), number++);
      if (round < step_.rounds) arrivals[i] = peer_.receive(payloads_[i].to_receive(), data_tag);
    }
    send_signal(peer_);
  }
  for (const Payload& payload : payloads_) payload.check_filling(step_.seed);
}

// A round is timed from the send to the receiver's word that the last byte is in its buffer.
void Workload::drive_overlap(Histogram& round_times) {
  Payload& payload = payloads_[0];
  payload.fill(step_.seed);
  for (std::uint64_t round = 0; round < step_.rounds; ++round) {
    payload.stamp(step_.seed + round);
    await_signal(peer_);
    const Clock::time_point start = Clock::now();
    peer_.send(payload.to_send(), data_tag).get();
    await_signal(peer_);
    round_times.add(Clock::now() - start);
    send_signal(peer_);
  }
}

void Workload::answer_overlap() {
  Payload& payload = payloads_[0];
  for (std::uint64_t round = 0; round < step_.rounds; ++round) {
    std::promise<Completion> promise;
    std::future<Completion> arrival = promise.get_future();
    peer_.receive(payload.to_receive(), data_tag)
        .then([peer = peer_, promise = std::move(promise)](const Completion& result) mutable {
          peer.send({}, signal_tag).detach();
          promise.set_value(result);
        });
    // Nothing may throw while the receive borrows the payload. A lost peer fails it too.
    peer_.send({}, signal_tag).wait();
    compute_for(step_.compute);
    peer_.receive({}, signal_tag).wait();
    const Completion completion = arrival.get();
    if (completion.error) throw Error(completion.error, completion.message());
    payload.check_stamp(completion, step_.seed + round);
  }
  payload.check_filling(step_.seed);
}

}  // namespace headway::cli::perf
