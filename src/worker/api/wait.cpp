// Polling, and sleeping, until operations finish.
#include <headway/request.hpp>
#include <headway/worker.hpp>

#include <algorithm>
#include <vector>

#include "os/cpu.hpp"
#include "os/thread.hpp"
#include "worker/api/spinner.hpp"
#include "worker/api/start.hpp"

namespace headway {
namespace {

using detail::Access;
using detail::Home;
using worker::Operation;

using Awaited = std::span<Operation* const>;

bool is_done(const Operation* operation) noexcept {
  return operation->done.load(std::memory_order_acquire);
}

// Leaves the polling to another thread that is in the way. Returns whether anything moved.
[[gnu::always_inline]] inline bool poll(Home& home) noexcept {
  const engine::Hold hold(home.context, std::try_to_lock);
  return hold && home.core != nullptr && home.core->pump().poll();
}

// In a forked child, an inherited operation never finishes.
bool is_over(const Operation* operation) noexcept {
  return is_done(operation) || operation->home->context.inherited();
}

// With the context held. Returns false if one of them has finished already.
bool mark_awaited(Awaited operations, const Home& home) noexcept {
  for (Operation* const operation : operations) {
    if (operation->home != &home) continue;
    if (is_done(operation)) return false;
    operation->flags |= Operation::awaited;
  }
  home.core->matcher().date_posted(base::Clock::now());
  return true;
}

void sleep_in_one(Awaited operations, Home& home, base::Time deadline) noexcept {
  engine::Sleeper sleeper{[operations] { return std::ranges::any_of(operations, is_done); }};
  engine::Hold hold(home.context);
  if (hold && mark_awaited(operations, home)) home.core->pump().sleep(hold, sleeper, deadline);
}

// No thread can listen to several workers' sources, so their engine does.
void sleep_in_several(Awaited operations, std::span<Home* const> homes, base::Time deadline) {
  engine::Sleeper sleeper{[operations] { return std::ranges::any_of(operations, is_done); }};
  std::vector<engine::Bed> beds(homes.size(), {{}, &sleeper});
  // No callback runs here while a bed is made: it might wait for that worker's sleepers to leave.
  bool awake = false;
  for (std::size_t index = 0; index < homes.size() && !awake; ++index) {
    engine::Hold hold(homes[index]->context);
    awake = !hold || !mark_awaited(operations, *homes[index]);
    if (!awake) {
      homes[index]->core->pump().add_bed(beds[index]);
    }
    awake |= hold.release();
  }
  if (!awake) os::sleep_on(sleeper.woken, 0, deadline);
  for (std::size_t index = 0; index < homes.size(); ++index) {
    engine::Hold hold(homes[index]->context);
    if (!hold) continue;
    if (beds[index].linked()) beds[index].unlink();
    static_cast<void>(hold.release());
  }
  for (Home* const home : homes) const engine::Hold runs_callbacks(home->context);
}

// A worker's close ends after its callbacks, which this thread may be keeping from running.
bool waits_for_this_thread(const Operation* operation) noexcept {
  if (operation->purpose != Operation::Purpose::close) return false;
  const engine::Hold hold(operation->home->context);
  return hold && !is_done(operation) && operation->home->context.tasks().waits_for_this_thread();
}

enum class Waited : std::uint8_t { ready, timed_out, in_callback };

// `poll_once` returns whether anything moved.
template <class Ready, class Poll, class Sleep>
Waited wait_until(Awaited operations, base::Time deadline, Ready ready, Poll poll_once,
                  Sleep sleep) {
  poll_once();
  if (ready()) return Waited::ready;
  if (deadline != base::never && base::Clock::now() >= deadline) return Waited::timed_out;
  if (engine::UserCode::running() || std::ranges::all_of(operations, waits_for_this_thread)) {
    return Waited::in_callback;
  }
  worker::Spinner spinner(deadline);
  for (;;) {
    const bool moved = poll_once();
    if (ready()) return Waited::ready;
    if (spinner.go_on(moved)) continue;
    if (base::Clock::now() >= deadline) return Waited::timed_out;
    sleep();
    spinner.woke();
    if (ready()) return Waited::ready;
  }
}

}  // namespace

bool Worker::progress() noexcept { return home_ != nullptr && poll(*home_); }

bool detail::test(Outcome* outcome) noexcept {
  const auto* const operation = static_cast<Operation*>(outcome);
  poll(*operation->home);
  return is_over(operation);
}

const detail::Outcome* detail::wait(Outcome* outcome, Deadline deadline) noexcept {
  auto* const operation = static_cast<Operation*>(outcome);
  Home& home = *operation->home;

  switch (wait_until(
      {&operation, 1}, deadline.time(), [=] { return is_over(operation); },
      [&] { return poll(home); },
      [&] {
        sleep_in_one({&operation, 1}, home, deadline.time());
      })) {
    case Waited::ready: return is_done(operation) ? outcome : worker::shared_failure(Errc::forked);
    case Waited::timed_out: return nullptr;
    case Waited::in_callback: break;
  }
  return worker::shared_failure(Errc::blocked_in_callback);
}

std::optional<Finished> wait_any(std::span<Request> requests, Deadline deadline) {
  const auto take_finished = [requests]() -> std::optional<Finished> {
    for (std::size_t index = 0; index < requests.size(); ++index) {
      const auto* const operation = static_cast<Operation*>(Access::outcome(requests[index]));
      if (operation != nullptr ? is_over(operation) : static_cast<bool>(requests[index])) {
        return Finished{index, std::exchange(requests[index], {}).wait()};
      }
    }
    return std::nullopt;
  };
  if (std::optional<Finished> finished = take_finished()) return finished;

  std::vector<Operation*> operations;
  std::vector<Home*> homes;
  operations.reserve(requests.size());
  for (const Request& request : requests) {
    auto* const operation = static_cast<Operation*>(Access::outcome(request));
    if (operation == nullptr) continue;
    operations.push_back(operation);
    if (std::ranges::find(homes, operation->home) == homes.end()) homes.push_back(operation->home);
  }
  if (operations.empty()) return std::nullopt;

  const Waited waited = wait_until(
      operations, deadline.time(), [&] { return std::ranges::any_of(operations, is_over); },
      [&] { return std::ranges::count_if(homes, [](Home* home) { return poll(*home); }) > 0; },
      [&] {
        if (homes.size() == 1) return sleep_in_one(operations, *homes.front(), deadline.time());
        sleep_in_several(operations, homes, deadline.time());
      });
  if (waited == Waited::in_callback) detail::raise({.error = Errc::blocked_in_callback});
  return take_finished();
}

std::error_code wait_all(std::span<const Request> requests, Deadline deadline) noexcept {
  const std::error_code* first_error = nullptr;
  for (const Request& request : requests) {
    detail::Outcome* const outcome = Access::outcome(request);
    if (outcome == nullptr) continue;
    const detail::Outcome* const result =
        outcome->done.load(std::memory_order_acquire) ? outcome : detail::wait(outcome, deadline);
    if (result == nullptr) return Errc::unfinished;
    if (result != outcome) return result->completion.error;
    if (first_error == nullptr && result->completion.error) first_error = &result->completion.error;
  }
  return first_error != nullptr ? *first_error : std::error_code{};
}

}  // namespace headway
