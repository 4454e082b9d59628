/// @file
/// Background progress for anything that can be polled.
#pragma once

#include <headway/engine/context.hpp>
#include <headway/engine/statistics.hpp>
#include <headway/engine/types.hpp>
#include <headway/error.hpp>
#include <headway/export.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace headway {

namespace detail {
class PumpState;
}

/// Something that has completions to take, such as a device's queue. A pump calls it with the
/// context held, except as `Polling::shared` says. Each call reports a failure by throwing. A
/// descriptor that hangs up counts as one, once the source is drained.
class HEADWAY_EXPORT CompletionSource {
 public:
  CompletionSource() = default;
  CompletionSource(const CompletionSource&) = delete;
  CompletionSource& operator=(const CompletionSource&) = delete;
  /// Destroy its pump first.
  virtual ~CompletionSource();

  /// Deals with up to `most` completions without blocking, and returns how many.
  virtual std::size_t poll(std::size_t most) = 0;

  /// What `arm` makes readable. Asked once. A source with none is polled on a timer.
  [[nodiscard]] virtual Descriptor descriptor() const { return no_descriptor; }

  /// Asks that the next completion make the descriptor readable. The pump polls again afterwards,
  /// so earlier ones need not.
  virtual void arm() {}

  /// Follows each `arm`, when polling resumes: notice is no longer needed.
  virtual void disarm() {}

  /// The descriptor is readable, perhaps for an earlier arming. Makes it not so, without blocking.
  virtual void acknowledge() {}
};

/// Who may poll a pump's source.
enum class Polling : std::uint8_t {
  shared,      ///< Any number of threads at once: `Pump::poll` does not hold the context.
  serialised,  ///< One thread at a time, which holds the context.
  exclusive,   ///< Only the engine, until the pump is stopped.
};

/// Options of a pump. The limits bind the engine, not `Pump::poll`.
struct PumpOptions {
  /// Who may poll.
  Polling polling = Polling::serialised;
  /// The most completions that one poll asks for.
  std::size_t batch = 16;
  /// How often the engine may begin to poll, at most. Zero for no limit.
  double wake_ups_per_second = 0;
  /// How many completions the engine may take, at most, give or take a batch or a millisecond's
  /// worth. Zero for no limit.
  double completions_per_second = 0;
  /// Whether the engine arms the source. If not, it polls on a timer.
  bool arm = true;
  /// When polling on a timer, the pause after a poll that found something.
  Interval shortest_pause = std::chrono::microseconds(50);
  /// The pause doubles after each that found nothing, up to this.
  Interval longest_pause = std::chrono::milliseconds(10);
  /// Told, once and as a handler, why the source failed. If empty, that is logged.
  std::function<void(const Error&)> on_failure{};
  /// The name of its handlers in statistics and in the log.
  std::string name = "pump";
};

/// Polls a source whenever the application does not: the engine drains it in batches, arms it,
/// polls again and sleeps. While the application calls `poll`, the source stays disarmed and the
/// engine stays out of the way. A worker drives its transports with the same pump.
///
/// Any thread or handler may call any member; only moving and destroying it need it to themselves.
class HEADWAY_EXPORT Pump {
 public:
  /// An empty one, which counts as stopped.
  Pump() noexcept;

  /// Starts on `source`, which it borrows. This holds the context. Throws `Error` if an option or
  /// the descriptor is bad, or the engine is stopped or cannot start.
  Pump(Context& context, CompletionSource& source, PumpOptions options = {});

  /// Takes over `other`, and leaves it empty.
  Pump(Pump&& other) noexcept;
  /// Stops this one, then takes over `other`.
  Pump& operator=(Pump&& other) noexcept;
  /// As `stop`. The source is not used again.
  ~Pump();

  /// Polls once on this thread, and returns how many completions that found. It never blocks: it
  /// gives zero if another poller excludes it, or the source has failed.
  std::size_t poll() noexcept;

  /// Says that the application will not poll for a while, so the engine takes over now.
  void away() noexcept;

  /// Disarms the source, and leaves all polling to the application. This holds the context. It may
  /// be repeated.
  void stop() noexcept;

  /// Whether the engine still attends to the source: it has not been stopped, and has not failed.
  [[nodiscard]] bool running() const noexcept;

  /// What the source threw, if it has failed.
  [[nodiscard]] std::optional<Error> failure() const;

  /// What the engine has done for it.
  [[nodiscard]] PumpStatistics statistics() const noexcept;

 private:
  std::shared_ptr<detail::PumpState> state_;
};

}  // namespace headway
