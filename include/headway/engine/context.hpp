/// @file
/// The lock that handlers run under.
#pragma once

#include <headway/engine/hold.hpp>
#include <headway/engine/thread.hpp>
#include <headway/engine/types.hpp>
#include <headway/export.hpp>
#include <headway/function.hpp>

#include <string>
#include <utility>

namespace headway {

namespace engine {
class UserContext;
}

/// Options of a context.
struct ContextOptions {
  Lock lock = Lock::biased;      ///< How it is locked.
  std::string name = "context";  ///< Its name in statistics and in the log.
};

/// A recursive lock over some handlers, and whatever state they share with the application.
///
/// A handler runs with its context held: on the engine's thread, or, if the context was held when
/// it fell due, once on the thread that releases it. The engine never waits for a context. An
/// exception that leaves a handler is logged. A handler should not block, and waiting for a
/// `Request` there gives `Errc::blocked_in_callback`.
///
/// Any thread or handler may call any member; only moving and destroying it need it to themselves.
class HEADWAY_EXPORT Context {
 public:
  /// A context of the shared engine.
  Context() : Context(ContextOptions{}) {}
  /// The same, with options.
  explicit Context(const ContextOptions& options);
  /// A context of `engine`.
  explicit Context(const Engine& engine, const ContextOptions& options = {});

  /// Takes over `other`, which may then only be assigned to or destroyed.
  Context(Context&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}

  /// Gives this one up as the destructor does, then takes over `other`.
  Context& operator=(Context&& other) noexcept {
    Context previous(std::move(other));
    std::swap(state_, previous.state_);
    return *this;
  }

  /// Its registrations and posted commands go on without it. Logs a warning if it is held, other
  /// than by a handler.
  ~Context();

  /// Waits until no other thread holds it, and holds it until the result is destroyed.
  Hold hold();
  /// The same, but the result is false if another thread is in the way.
  Hold try_hold() noexcept;

  /// As `hold`, until `unlock`. These three suit `std::scoped_lock`.
  void lock();
  /// As `try_hold`, until `unlock`.
  [[nodiscard]] bool try_lock() noexcept;
  /// Undoes one `lock` by this thread. If there was none, it logs an error and does nothing.
  void unlock() noexcept;

  /// Whether the calling thread holds it, as it does in a handler.
  [[nodiscard]] bool held_by_this_thread() const noexcept;

  /// Runs `command` as a handler, after those posted here before it, and never inside this call.
  /// From the first command on, the context counts as a registration. Throws `Error` if the engine
  /// is stopped or cannot start.
  void post(Function<void()> command);

 private:
  friend struct detail::EngineAccess;

  engine::UserContext* state_;
};

}  // namespace headway
