#include "perf/client.hpp"

#include <headway/headway.hpp>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <utility>

#include "perf/active.hpp"
#include "perf/one_sided.hpp"
#include "perf/tagged.hpp"

namespace headway::cli::perf {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Posted early, so that it holds the server's reason when a failure there breaks the connection.
class Verdict {
 public:
  explicit Verdict(Peer server) : arrival_(server.receive(text_, verdict_tag)) {}

  void await_agreement() const { throw_if_refusal(arrival_.get()); }

  // The server cancels its operations before it explains, so its reason may be just behind.
  void throw_if_refused() const {
    if (const auto completion = arrival_.wait_for(1s)) throw_if_refusal(*completion);
  }

 private:
  void throw_if_refusal(const Completion& completion) const {
    if (completion.error || completion.size == 0) return;
    throw std::runtime_error("the server gave up: " + std::string(text_.data(), completion.size));
  }

  std::array<char, longest_verdict> text_{};
  Request arrival_;
};

Result summarise(const Step& step, const Histogram& round_times) {
  const std::uint64_t messages = round_times.count() * messages_per_round(step);
  const double rate = static_cast<double>(messages) / round_times.total().count();
  const auto percentile = [&](double percent) {
    return round_times.percentile(percent) / static_cast<double>(messages_per_round(step));
  };
  return {.size = step.size,
          .window = window_of(step),
          .messages = messages,
          .messages_per_second = rate,
          .bytes_per_second = rate * static_cast<double>(step.size),
          .p50 = percentile(50),
          .p90 = percentile(90),
          .p99 = percentile(99),
          .p999 = percentile(99.9),
          .overlap = std::nullopt};
}

void drive(Side& side, Histogram& round_times) {
  switch (side.step.test) {
    case Test::latency: drive_latency(side, round_times); break;
    case Test::rate:
    case Test::bandwidth: drive_stream(side, round_times); break;
    case Test::overlap: drive_overlap(side, round_times); break;
    case Test::put: drive_put(side, round_times); break;
    case Test::get: drive_get(side, round_times); break;
    case Test::fetch_add: drive_fetch_add(side, round_times); break;
    case Test::active: drive_active(side, round_times); break;
  }
}

void unreported(double /*done*/) {}

}  // namespace

Result Client::measure(Step step, Seconds time, const Progress& progress) {
  step.seed = 1;
  progress(0);
  if (step.test == Test::overlap) return measure_overlap(step, time, progress);
  if (!times_singly(step.test) || step.window == 1) return measure_as_is(step, time, progress);

  const std::size_t window = std::exchange(step.window, 1);
  Result result = measure_as_is(step, time / 2, [&](double done) { progress(done / 2); });
  step.window = window;
  const Result stream =
      measure_as_is(step, time / 2, [&](double done) { progress((1 + done) / 2); });
  result.window = stream.window;
  result.messages += stream.messages;
  result.messages_per_second = stream.messages_per_second;
  result.bytes_per_second = stream.bytes_per_second;
  return result;
}

Result Client::measure_as_is(Step& step, Seconds time, const Progress& progress) {
  warm_up(step, time);
  return summarise(step, repeat(step, time, progress));
}

// An access to mapped memory takes less than reading the clock, so quick ones share a reading.
void Client::warm_up(Step& step, Seconds time) {
  step.rounds = 1;
  step.passes = 1;
  const Seconds round = repeat(step, std::min<Seconds>(time / 10, 1s), unreported).percentile(50);
  if (!has_region(step.test) || round >= 200ns) return;
  step.passes = Step::most_passes;
  step.rounds = 1;
}

Result Client::measure_overlap(Step& step, Seconds time, const Progress& progress) {
  warm_up(step, time);
  const Seconds when_waiting =
      repeat(step, std::min<Seconds>(time / 4, 1s), unreported).percentile(50);
  step.rounds = 1;
  step.compute = std::chrono::ceil<std::chrono::milliseconds>(
      std::clamp<Seconds>(4 * when_waiting, 20ms, Step::most_compute));
  Result result = summarise(step, repeat(step, time, progress));
  const double exposed = std::clamp((result.p50 - step.compute) / when_waiting, 0.0, 1.0);
  result.overlap = {.compute = step.compute, .when_waiting = when_waiting, .hidden = 1 - exposed};
  return result;
}

void Client::finish() { side_.peer.send({}, step_tag, {.synchronous = true}).get(); }

// Steps grow until each takes a tenth of a second, which keeps the progress moving and the end near
// `time`. At least one runs.
Histogram Client::repeat(Step& step, Seconds time, const Progress& progress) {
  Histogram round_times;
  const Clock::time_point start = Clock::now();
  for (;;) {
    run(step, round_times);
    step.seed += (step.rounds + 1) * messages_per_round(step);
    const Seconds spent = Clock::now() - start;
    if (spent >= time) return round_times;
    progress(spent / time);

    const Seconds round = std::max<Seconds>(
        round_times.total() / static_cast<double>(round_times.count()), step.compute);
    const auto fitting = static_cast<std::uint64_t>(std::min<Seconds>(time - spent, 100ms) / round);
    step.rounds =
        std::clamp<std::uint64_t>(fitting, 1, std::min(step.rounds * 8, Step::most_rounds));
  }
}

void Client::run(const Step& step, Histogram& round_times) {
  const Verdict before(side_.peer);
  const Verdict after(side_.peer);
  try {
    const StepWords words = encode(step);
    side_.peer.send(words, step_tag).get();
    side_.prepare(step);
    before.await_agreement();
    drive(side_, round_times);
    after.await_agreement();
  } catch (const Error&) {
    before.throw_if_refused();
    after.throw_if_refused();
    throw;
  }
}

}  // namespace headway::cli::perf
