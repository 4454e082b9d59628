#include "perf/active.hpp"

#include <headway/headway.hpp>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "perf/rounds.hpp"

namespace headway::cli::perf {

void drive_active(Side& side, Histogram& round_times) {
  const Peer peer = side.peer;
  if (window_of(side.step) == 1) {
    time_exchanges(side, round_times, [peer](SendBuffer question, ReceiveBuffer answer) {
      return peer.call(data_handler, {}, question, answer);
    });
  } else {
    time_stream(side, round_times,
                [peer](SendBuffer payload) { return peer.send_active(data_handler, {}, payload); });
  }
  send_signal(peer);
}

void Responder::answer(const Step& step) {
  begin(step);
  send_signal(side_.peer);
  await_signal(side_.peer);
  end();
}

void Responder::begin(const Step& step) {
  const Hold hold = worker_.hold();
  side_.prepare(step);
  window_ = window_of(step);
  if (window_ == 1) side_.payloads[1].fill(step.seed);
  next_slot_ = 0;
  next_number_ = step.seed;
  rounds_done_ = 0;
  worker_.on_active(data_handler,
                    [self = shared_from_this()](ActiveMessage& message) { self->handle(message); });
}

void Responder::end() {
  const Hold hold = worker_.hold();
  worker_.on_active(data_handler, {});
  reply_ = {};
  if (failure_) std::rethrow_exception(failure_);
  const Step& step = side_.step;
  const std::uint64_t rounds = step.rounds + (window_ == 1 ? 1 : 0);
  if (rounds_done_ != rounds || next_number_ != step.seed + rounds * window_) {
    throw std::runtime_error("the wrong number of active messages arrived");
  }
  for (std::size_t i = 0; i < window_; ++i) side_.payloads[i].check_filling(step.seed);
}

// Every payload ends in a buffer of ours, as that of a tagged message does.
void Responder::handle(ActiveMessage& message) {
  if (message.source() != side_.peer) return;
  Payload& payload = side_.payloads[next_slot_];
  if (++next_slot_ == window_) next_slot_ = 0;
  const std::uint64_t number = next_number_++;
  if (message.announced()) {
    Request landing = message.receive(payload.to_receive());
    landing.then([self = shared_from_this(), message = std::move(message), &payload,
                  number](const Completion& completion) mutable {
      self->landed(message, completion, payload, number);
    });
    return;
  }
  std::copy_n(message.payload().data(), std::min(message.size(), side_.step.size),
              payload.to_receive().bytes().data());
  landed(message, {.size = message.size()}, payload, number);
}

// The step goes on after damage, so that the client is not left waiting.
void Responder::landed(ActiveMessage& message, const Completion& landing, const Payload& payload,
                       std::uint64_t number) {
  if (window_ == 1) {
    Payload& answer = side_.payloads[1];
    reply_ = {};
    answer.stamp(number);
    reply_ = message.reply(answer.to_send());
  }
  try {
    if (landing.error) throw Error(landing.error, landing.message());
    payload.check_stamp(landing, number);
  } catch (const std::exception&) {
    if (!failure_) failure_ = std::current_exception();
  }
  if (++landed_in_round_ < window_) return;
  landed_in_round_ = 0;
  ++rounds_done_;
  if (window_ > 1) side_.peer.send({}, signal_tag).detach();
}

}  // namespace headway::cli::perf
