#include <headway/counter.hpp>

#include <algorithm>

#include "worker/api/collecting.hpp"

namespace headway {

struct detail::CounterState final : protocol::Collector {
  explicit CounterState(Home& its_home) noexcept : home(its_home) {}

  void record(const Completion& completion, std::uint64_t /*context*/,
              std::uint64_t /*label*/) noexcept override {
    add(1);
    if (!completion.error) return;
    ++failures;
    if (!first_failure) first_failure = completion.error;
  }
  [[nodiscard]] std::uint64_t level() const noexcept override { return count; }
  [[nodiscard]] std::error_code verdict() const noexcept override { return first_failure; }

  // It stops at the top, since a count that wrapped round would strand its watchers.
  void add(std::uint64_t amount) noexcept { count += std::min(amount, ~count); }
  using Collector::note_change;

  Home& home;
  std::uint64_t count = 0;
  std::uint64_t failures = 0;
  std::error_code first_failure;
};

Counter::Counter(Worker& worker) : state_(worker::make_collector<detail::CounterState>(worker)) {}

Counter::Counter(Counter&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}

Counter& Counter::operator=(Counter&& other) noexcept {
  Counter previous(std::move(other));
  std::swap(state_, previous.state_);
  return *this;
}

Counter::~Counter() { worker::destroy_collector(state_); }

void Counter::add(Request&& request) {
  worker::collect(*state_, request, 0, 0, [] {});
}

void Counter::increment(std::uint64_t amount) noexcept {
  const engine::Hold hold(state_->home.context);
  if (!hold) return;
  state_->add(amount);
  state_->note_change();
}

Request Counter::reached(std::uint64_t threshold) noexcept {
  return worker::watch_level(*state_, threshold);
}

std::uint64_t Counter::count() const noexcept {
  const engine::Hold hold(state_->home.context);
  return state_->count;
}

std::uint64_t Counter::failures() const noexcept {
  const engine::Hold hold(state_->home.context);
  return state_->failures;
}

std::error_code Counter::take_failure() noexcept {
  const engine::Hold hold(state_->home.context);
  return std::exchange(state_->first_failure, {});
}

}  // namespace headway
