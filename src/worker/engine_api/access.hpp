// What the public engine classes share.
#pragma once

#include <headway/engine.hpp>

#include <memory>
#include <string_view>

#include "engine/lease.hpp"
#include "engine/user_context.hpp"

// The library's way into them.
struct headway::detail::EngineAccess {
  static const std::shared_ptr<engine::Engine>& of(const Engine& engine) noexcept {
    return engine.engine_;
  }
  // Throws Error if it was moved from, or inherited.
  static engine::UserContext& of(const Context& context);

  static Hold hold(Holdable* held) noexcept { return Hold(held); }

  template <class State>
  static State*& state(Registration<State>& registration) noexcept {
    return registration.state_;
  }
  template <class State>
  static State* state(const Registration<State>& registration) noexcept {
    return registration.state_;
  }
};

namespace headway::worker {

using detail::EngineAccess;

[[noreturn]] void refuse_empty(std::string_view what);

// These throw Error.
inline void require_present(bool present, std::string_view what) {
  if (!present) refuse_empty(what);
}
inline void require_own(const engine::Context& context) {
  if (context.inherited()) context.engine().require_usable();
}

inline Hold hold(engine::UserContext& context) noexcept {
  context.context.hold();
  return EngineAccess::hold(&context);
}
inline Hold try_hold(engine::UserContext& context) noexcept {
  const bool held = !context.context.inherited() && context.context.try_hold();
  return EngineAccess::hold(held ? &context : nullptr);
}

// For a state with events, whose engine cannot be locked in a forked child.
struct DeleteUnlessInherited {
  template <class State>
  void operator()(State* state) const noexcept {
    if (!state->context->context.inherited()) delete state;
  }
};

// A registration's share in its context, and in its engine's thread. It takes no room in a
// registration, since timers must stay small: `make_registered` leaves it, and `unregister` finds
// it.
class Stake {
 public:
  // Throws Error.
  static Stake take(engine::UserContext& context);
  static Stake resume(engine::Context& context) noexcept {
    return Stake(&engine::UserContext::of(context));
  }

  Stake(Stake&& other) noexcept : context_(std::exchange(other.context_, nullptr)) {}
  Stake& operator=(Stake&&) = delete;
  ~Stake();

  void leave() noexcept { context_ = nullptr; }

 private:
  explicit Stake(engine::UserContext* context) noexcept : context_(context) {}

  engine::UserContext* context_;
};

// `State` is an event of `context`. Throws Error.
template <class State, class... Arguments>
State* make_registered(engine::UserContext& context, Arguments&&... arguments) {
  Stake stake = Stake::take(context);
  auto* const state = new State(std::forward<Arguments>(arguments)...);
  stake.leave();
  return state;
}

// Undoes that, as `detail::remove` describes. `leave` first keeps the event from being reported.
template <class State, class Leave = void (*)(State&)>
void unregister(
    State*& handle, detail::Wait wait, Leave leave = [](State&) {}) noexcept {
  State* const state = handle;
  engine::Context& context = state->context();
  if (context.inherited()) {
    handle = nullptr;
    return;
  }
  leave(*state);
  // A run that goes on keeps the stake, so that nobody waits for the thread that it may be on.
  engine::Handler let_go = state->retire(wait, [&context] { Stake::resume(context); });
  handle = nullptr;
  delete state;
  if (let_go) let_go();
}

}  // namespace headway::worker
