/// @file
/// What watches, timers and subscriptions have in common.
#pragma once

#include <headway/export.hpp>

#include <utility>

namespace headway {

namespace detail {
struct EngineAccess;
struct GroupTimerState;
struct SubscriptionState;
struct TimerState;
struct WatchState;

enum class Wait : bool { no, yes };

// Each empties `state`, but only once it has waited: until then the handler may be using it.
HEADWAY_EXPORT void remove(GroupTimerState*& state, Wait wait) noexcept;
HEADWAY_EXPORT void remove(SubscriptionState*& state, Wait wait) noexcept;
HEADWAY_EXPORT void remove(TimerState*& state, Wait wait) noexcept;
HEADWAY_EXPORT void remove(WatchState*& state, Wait wait) noexcept;
}  // namespace detail

/// Owns a handler, and keeps its context and engine going. Any thread or handler may use it.
/// Moving it needs it to oneself. So does removing it, except that its own handler may go on using
/// it, short of removing it too, while `remove` waits.
template <class State>
class [[nodiscard]] Registration {
 public:
  /// An empty one.
  constexpr Registration() noexcept = default;

  /// Takes over `other`'s handler, and leaves it empty.
  Registration(Registration&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}

  /// Removes the present handler, then takes over `other`'s.
  Registration& operator=(Registration&& other) noexcept {
    State* const taken = std::exchange(other.state_, nullptr);
    remove();
    state_ = taken;
    return *this;
  }

  /// As `remove`.
  ~Registration() { remove(); }

  /// Destroys the handler, and empties this. On return it is not running and never will. This waits
  /// for a run on another thread, but not for the context. A handler may remove itself, and is then
  /// destroyed when it returns.
  void remove() noexcept { finish(detail::Wait::yes); }

  /// The same, but a run that has begun on another thread may still be going on.
  void remove_without_waiting() noexcept { finish(detail::Wait::no); }

  /// Whether it has a handler.
  explicit operator bool() const noexcept { return state_ != nullptr; }

 private:
  friend struct detail::EngineAccess;

  void finish(detail::Wait wait) noexcept {
    if (state_ != nullptr) detail::remove(state_, wait);
  }

  State* state_ = nullptr;
};

}  // namespace headway
