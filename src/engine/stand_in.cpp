#include "engine/stand_in.hpp"

#include "os/cpu.hpp"

namespace headway::engine {
namespace {

using namespace std::chrono_literals;

// Each look at the application's polls takes a cache line from it.
constexpr base::Duration look_gap = 5us;
// The same, once the spin is over.
constexpr base::Duration doze_gap = 1ms;

}  // namespace

struct StandIn::State {
  // A callback that runs here may destroy the pump, having dismissed this thread. So whatever has
  // released the context checks this before it uses the pump again.
  [[nodiscard]] bool goes_on() const noexcept { return !dismissed.load() && !context.inherited(); }

  void run() noexcept {
    while (goes_on()) {
      if (spin_while_useful()) {
        doze();
      } else {
        sleep();
      }
    }
    left = true;
  }

  // Returns whether the application was polling at the end.
  bool spin_while_useful() noexcept {
    std::uint64_t polls = pump.polls();
    base::Time now = base::Clock::now();
    base::Time until = now + spin;
    bool polled = std::exchange(displaced, false);
    do {
      bool moved = false;
      if (polled) {
        while (base::Clock::now() < now + look_gap) os::relax();
      } else if (const Hold hold(context, std::try_to_lock); hold && goes_on()) {
        moved = pump.poll();
        polls = pump.polls();
      }
      if (!goes_on()) return false;
      const std::uint64_t seen = pump.polls();
      polled = std::exchange(polls, seen) != seen;
      now = base::Clock::now();
      if (moved) until = now + std::max(spin, base::Duration(1));
    } while (now < until);
    return polled;
  }

  // Until the application stops polling. The engine would notice that too, but it may be busy.
  void doze() noexcept {
    dozing = 1;
    for (std::uint64_t polls = pump.polls(); goes_on() && dozing != 0;) {
      os::sleep_on(dozing, 1, base::Clock::now() + doze_gap);
      const std::uint64_t seen = pump.polls();
      if (std::exchange(polls, seen) == seen) break;
    }
    dozing = 0;
  }

  void sleep() noexcept {
    if (!goes_on()) return;
    Hold hold(context);
    if (!goes_on() || pump.poll()) return;
    const std::uint64_t polls = pump.polls();
    Sleeper sleeper{[this, polls] { return !asleep || pump.polls() != polls; }};
    asleep = true;
    pump.sleep(hold, sleeper, base::never);
    asleep = false;
    displaced = pump.polls() != polls;
  }

  bool summon() noexcept {
    if (dozing.exchange(0) != 0) {
      os::wake_one(dozing);
      return true;
    }
    if (!std::exchange(asleep, false)) return false;
    pump.wake_ready_sleepers();
    return true;
  }

  Context& context;
  Pump& pump;
  base::Duration spin;
  std::atomic<bool> dismissed{false};
  std::atomic<bool> left{false};
  std::atomic<std::uint32_t> dozing{0};
  bool displaced = false;
  bool asleep = false;  // Under the context.
};

StandIn::StandIn(Context& context, Pump& pump, base::Duration spin, const os::Placement& placement,
                 const base::Log& log)
    : state_(new State{.context = context, .pump = pump, .spin = spin}),
      thread_(
          "headway-progress", [state = state_] { state->run(); }, placement, &log,
          Handover::prepare_this_thread) {
  pump.set_stand_in([state = state_.get()] { return state->summon(); });
}

bool StandIn::has_left() const noexcept { return state_->left; }

void StandIn::dismiss() noexcept {
  state_->dismissed = true;
  state_->pump.set_stand_in({});
  state_->summon();
}

}  // namespace headway::engine
