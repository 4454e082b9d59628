// What the public completion queue and counter have in common.
#pragma once

#include <headway/worker.hpp>

#include <memory>

#include "protocol/collector.hpp"
#include "worker/api/start.hpp"

namespace headway::worker {

// `State` is a Collector, with its `home`. Throws Error.
template <class State>
State* make_collector(const Worker& worker) {
  detail::Home* const home = detail::Access::home(worker);
  const Visit visit(home);
  Core& core = visit.present_core();
  auto state = std::make_unique<State>(*home);
  core.collectors().add(*state);
  return state.release();
}

template <class State>
void destroy_collector(State* state) noexcept {
  if (state == nullptr) return;
  if (const engine::Hold hold(state->home.context); hold) {
    state->dissolve();
    delete state;
  }
}

// Empties `request` into `state`, after `prepare`. Throws Error, and then leaves it alone.
template <class State, class Prepare>
void collect(State& state, Request& request, std::uint64_t context, std::uint64_t label,
             Prepare prepare) {
  Request finished;  // It may be another worker's, so it goes outside this one's context.
  const engine::Hold hold(state.home.context);
  if (!hold) detail::raise({.error = Errc::forked});
  auto* const operation = static_cast<Operation*>(detail::Access::outcome(request));
  prepare();
  if (operation == nullptr || operation->done.load(std::memory_order_acquire)) {
    state.add_result(request.wait(), context, label);
    finished = std::move(request);
    return;
  }
  if (operation->home != &state.home || state.worker() == nullptr) {
    throw Error(Errc::bad_argument, "the request belongs to another worker");
  }
  require_unheard(*operation);
  operation->need_details();
  detail::Access::disown(request);
  state.adopt(*operation, context, label);
}

// A request that completes once the collector's level is `threshold`.
template <class State>
Request watch_level(State& state, std::uint64_t threshold) noexcept {
  const Visit visit(&state.home);
  if (visit.failure() != Errc::forked && state.worker() == nullptr) {
    if (state.level() < threshold) return detail::Access::request(shared_failure(Errc::closed));
    return detail::Access::request(orphan(state.home, state.verdict()));
  }
  return detail::Access::request(visit.start(
      Purpose::watch, {}, [&](Operation& watcher) { state.watch(watcher, threshold); }));
}

}  // namespace headway::worker
