/// @file
/// The engine's thread.
#pragma once

#include <headway/engine/statistics.hpp>
#include <headway/export.hpp>
#include <headway/function.hpp>
#include <headway/settings.hpp>

#include <memory>

namespace headway {

namespace engine {
class Engine;
}
namespace detail {
struct EngineAccess;
}

/// A handle to a thread that runs handlers. The thread blocks every signal, and sleeps while
/// nothing is due. Copies name the same engine, and any thread or handler may use one.
///
/// In a forked child an inherited engine does not run. It, and all that belongs to it, gives
/// `Errc::forked`, and destructors do nothing.
class HEADWAY_EXPORT Engine {
 public:
  /// The process's engine, which workers and contexts use unless given another. Its thread starts
  /// with the first registration (a worker, watch, timer, subscription, pump or command), and stops
  /// with the last.
  [[nodiscard]] static Engine shared();

  /// Gives the shared engine its log and timer resolution from now on, and its placement from its
  /// next start. Otherwise it has the `HEADWAY_*` variables, and the placement and resolution of
  /// the worker that starts it, if one does. Throws `Error` if a setting is bad.
  static void configure_shared(const Settings& settings);

  /// Starts a private engine with the default settings, overridden by `HEADWAY_*` variables. It
  /// stops when the last handle, context, registration and worker of it has gone. Throws `Error`.
  Engine();

  /// The same with `settings`, of which it uses the log, the timer resolution and `thread_*`.
  explicit Engine(const Settings& settings);

  /// Names the same engine. A handle is never empty, so moving one copies it.
  Engine(const Engine& other) = default;
  /// Names `other`'s engine instead.
  Engine& operator=(const Engine& other) = default;
  /// If nothing else needs a private engine, stops it as `stop` does.
  ~Engine() = default;

  /// Runs `command` on the thread, after those posted here before it. Throws `Error` if the engine
  /// is stopped or cannot start.
  void post(Function<void()> command) const;

  /// Stops a private engine, once it has run the commands already posted, and waits for its thread
  /// to end. In a handler it does not wait. It may be repeated. Registrations stay, and new ones
  /// are refused. Throws `Error` for the shared engine, or one that a worker uses.
  void stop() const;

  /// The same, but never waits.
  void stop_without_waiting() const;

  /// Starts a private engine again; otherwise does nothing. If that fails it throws `Error`, and
  /// the engine is as it was.
  void start() const;

  /// Whether it has started, and has not been told to stop.
  [[nodiscard]] bool running() const noexcept;

  /// Whether the calling thread is the engine's.
  [[nodiscard]] bool is_this_thread() const noexcept;

  /// What it and its handlers have done.
  [[nodiscard]] EngineStatistics statistics() const;

  /// Handles are equal if they name the same engine.
  friend bool operator==(const Engine&, const Engine&) noexcept = default;

 private:
  friend struct detail::EngineAccess;

  explicit Engine(std::shared_ptr<engine::Engine> engine) noexcept : engine_(std::move(engine)) {}

  std::shared_ptr<engine::Engine> engine_;
};

}  // namespace headway
