#include "engine/pump.hpp"

#include <algorithm>
#include <array>

#include "os/thread.hpp"

namespace headway::engine {
namespace {

using namespace std::chrono_literals;

// How often the engine checks that the application still polls. Each check interrupts it.
constexpr base::Duration first_period = 125us;
constexpr base::Duration longest_period = 1ms;

// How long the engine holds the context before it lets other events and threads in.
constexpr base::Duration slice = 200us;
// When work comes this densely, the engine polls this long for more before it parks.
constexpr base::Duration linger = 50us;

// After this many passes in which only others had work, a costly source is left to the engine.
constexpr std::uint32_t outshone_limit = 1024;

}  // namespace

Pump::Pump(Loop loop)
    : loop_(loop),
      timer_(
          loop, [this] { serve(); }, [this] { return sample(); }) {}

void Pump::add(Source& source) {
  const std::size_t index = members_.size();
  const Source::Traits traits = source.traits();
  members_.push_back({.source = &source,
                      .traits = traits,
                      .watch = std::make_unique<Watch>(
                          loop_, traits.handle, [this, index] { on_readable(members_[index]); })});
  if (state_ != State::blocked) hear(members_.back(), traits.urgent);
  stir();
}

void Pump::clear() noexcept { members_.clear(); }

bool Pump::pass_over_several() noexcept {
  bool moved = false;
  for (Member& member : members_) {
    if (member.armed || !member.source->poll()) continue;
    member.outshone = 0;
    moved = true;
  }
  if (!moved) return false;
  for (Member& member : members_) {
    if (member.armed || !member.traits.costly || ++member.outshone < outshone_limit) continue;
    member.armed = true;
    if (member.source->arm()) {
      hear(member, true);
    } else {
      disarm(member);
    }
  }
  return true;
}

// The application polls again.
void Pump::resume() noexcept {
  if (state_ == State::blocked && !std::exchange(leader_signalled_, true)) waker_.signal();
  watch();
}

void Pump::watch() noexcept {
  state_ = State::watching;
  disarm_all();
  sampled_polls_.store(polls_.load(std::memory_order_relaxed), std::memory_order_relaxed);
  period_.store(first_period, std::memory_order_relaxed);
  timer_.start(first_period);
}

std::optional<Timer::Postponement> Pump::sample() noexcept {
  const std::uint64_t polls = polls_.load(std::memory_order_relaxed);
  base::Duration period = period_.load(std::memory_order_relaxed);
  if (period == base::Duration::zero() ||
      sampled_polls_.exchange(polls, std::memory_order_relaxed) == polls) {
    return std::nullopt;
  }
  const base::Duration next = std::min(2 * period, longest_period);
  period_.compare_exchange_strong(period, next, std::memory_order_relaxed);
  return Timer::Postponement{next, period == longest_period};
}

void Pump::stir() noexcept {
  if (state_ == State::parked) {
    watch();
  } else if (state_ == State::blocked) {
    if (!std::exchange(leader_signalled_, true)) waker_.signal();
  } else {
    disarm_all();
  }
}

void Pump::hand_over() noexcept {
  if (state_ != State::watching) return;
  state_ = State::serving;
  period_.store({}, std::memory_order_relaxed);
  timer_.start_now();
}

void Pump::on_readable(Member& member) noexcept {
  member.heard = false;
  if (state_ == State::blocked) return;  // A late report: the leader must see the handle itself.
  member.source->notified();
  if (member.traits.urgent || state_ != State::watching) {
    serve();
  } else {
    disarm(member);
  }
}

void Pump::serve() noexcept {
  if (!loop_.engine.is_this_thread()) {
    // An application thread found this on its way out of a call. Keep that call short.
    watch();
    pass();
    return;
  }
  state_ = State::serving;
  disarm_all();
  const base::Time end = base::Clock::now() + slice;
  for (;;) {
    const bool moved = pass();
    const base::Time now = base::Clock::now();
    if (moved && now - std::exchange(last_work_, now) < linger + slice)
      linger_until_ = now + linger;
    if (!moved && now >= linger_until_ && park()) return;
    if (loop_.context.turn_asked_for()) return watch();
    if (now >= end || loop_.context.tasks_due()) break;
  }
  period_.store({}, std::memory_order_relaxed);
  timer_.start_now();
}

bool Pump::park() noexcept {
  if (!arm_all()) return false;
  for (Member& member : members_) hear(member, true);
  state_ = State::parked;
  timer_.cancel();
  return true;
}

bool Pump::arm_all() noexcept {
  for (Member& member : members_) {
    if (std::exchange(member.armed, true) || member.source->arm()) continue;
    disarm_all();
    return false;
  }
  return true;
}

void Pump::disarm_all() noexcept {
  for (Member& member : members_) disarm(member);
}

// A watch that is no longer needed stays armed: one late report costs less than a system call here.
void Pump::disarm(Member& member) noexcept {
  if (std::exchange(member.armed, false)) member.source->disarm();
  member.outshone = 0;
  if (member.traits.urgent) hear(member, true);
}

void Pump::hear(Member& member, bool heard) noexcept {
  if (std::exchange(member.heard, heard) == heard) return;
  member.watch->arm(heard ? os::Interest::read : os::Interest::none);
}

void Pump::sleep(Hold& hold, Sleeper& sleeper, base::Time deadline) noexcept {
  Bed bed{{}, &sleeper};
  add_bed(bed);
  if (leader_ != nullptr) hand_over();
  if (leader_ != nullptr || !lead(hold, sleeper, deadline)) {
    sleeper.woken.store(0);
    if (!sleeper.ready() && !loop_.context.tasks_due()) {
      if (!hold.release()) os::sleep_on(sleeper.woken, 0, deadline);
      hold.acquire();
    }
  }
  bed.unlink();
}

// Returns false if another thread began to poll meanwhile. This one then does best to sleep on.
bool Pump::lead(Hold& hold, Sleeper& sleeper, base::Time deadline) noexcept {
  if (!arm_all()) {
    watch();
    return true;
  }
  state_ = State::blocked;
  timer_.cancel();
  leader_ = &sleeper;
  std::array<os::NativeHandle, os::most_awaited> handles{};
  const std::size_t sources = members_.size();
  for (std::size_t index = 0; index < sources; ++index) {
    hear(members_[index], false);
    handles[index] = members_[index].traits.handle;
  }
  handles[sources] = waker_.native();

  std::bitset<os::most_awaited> readable;
  if (!sleeper.ready()) {
    if (!hold.release()) readable = os::wait_readable({handles.data(), sources + 1}, deadline);
    hold.acquire();
  }

  leader_ = nullptr;
  if (std::exchange(leader_signalled_, false)) waker_.clear();
  if (state_ != State::blocked) return false;
  for (std::size_t index = 0; index < sources; ++index) {
    if (readable[index]) members_[index].source->notified();
  }
  watch();
  return true;
}

void Pump::wake_ready_sleepers() noexcept {
  beds_.for_each([this](const Bed& bed) {
    Sleeper& sleeper = *bed.sleeper;
    if (!sleeper.ready()) return;
    if (&sleeper != leader_) {
      if (sleeper.woken.exchange(1) == 0) os::wake_one(sleeper.woken);
    } else if (!std::exchange(leader_signalled_, true)) {
      waker_.signal();
    }
  });
}

}  // namespace headway::engine
