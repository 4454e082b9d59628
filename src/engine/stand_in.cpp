#include "engine/stand_in.hpp"

#include "os/cpu.hpp"

namespace headway::engine {
namespace {

using namespace std::chrono_literals;

// Each look at the application's polls takes a cache line from it.
constexpr base::Duration look_gap = 5us;

}  // namespace

struct StandIn::State {
  // A callback that runs here may destroy the pump, having dismissed this thread. So whatever has
  // released the context checks this before it uses the pump again.
  [[nodiscard]] bool goes_on() const noexcept { return !dismissed.load() && !context.inherited(); }

  void run() noexcept {
    while (goes_on()) {
      spin_while_useful();
      sleep();
    }
    left = true;
  }

  void spin_while_useful() noexcept {
    std::uint64_t polls = pump.polls();
    base::Time now = base::Clock::now();
    base::Time until = now + spin;
    do {
      bool moved = false;
      if (const std::uint64_t seen = pump.polls(); std::exchange(polls, seen) != seen) {
        while (base::Clock::now() < now + look_gap) os::relax();
      } else if (const Hold hold(context, std::try_to_lock); hold) {
        moved = pump.poll();
        polls = pump.polls();
      }
      now = base::Clock::now();
      if (moved) until = now + std::max(spin, base::Duration(1));
    } while (goes_on() && now < until);
  }

  void sleep() noexcept {
    Hold hold(context);
    if (!goes_on() || pump.poll()) return;
    Sleeper sleeper{[this] { return !asleep || dismissed.load(); }};
    asleep = true;
    pump.sleep(hold, sleeper, base::never);
    asleep = false;
  }

  bool summon() noexcept {
    if (!std::exchange(asleep, false)) return false;
    pump.wake_ready_sleepers();
    return true;
  }

  Context& context;
  Pump& pump;
  base::Duration spin;
  std::atomic<bool> dismissed{false};
  std::atomic<bool> left{false};
  bool asleep = false;  // Under the context.
};

StandIn::StandIn(Context& context, Pump& pump, base::Duration spin, const os::Placement& placement,
                 const base::Log& log)
    : state_(new State{.context = context, .pump = pump, .spin = spin}),
      thread_(
          "headway-progress", [state = state_] { state->run(); }, placement, &log) {
  pump.set_stand_in([state = state_.get()] { return state->summon(); });
}

bool StandIn::has_left() const noexcept { return state_->left; }

void StandIn::dismiss() noexcept {
  state_->dismissed = true;
  state_->pump.set_stand_in({});
  state_->pump.wake_ready_sleepers();
}

}  // namespace headway::engine
