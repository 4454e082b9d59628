#include <headway/engine/pump.hpp>

#include <atomic>

#include "base/failure.hpp"
#include "engine/pump.hpp"
#include "worker/engine_api/access.hpp"
#include "worker/engine_api/intervals.hpp"

namespace headway {
namespace {

// The engine may use this much of the limit on completions that it had left unused.
constexpr base::Duration burst = std::chrono::milliseconds(1);

// The time that one thing takes at `rate` a second. Zero for no limit.
std::chrono::duration<double> gap_at(double rate, std::string_view what) {
  if (rate >= 0) return std::chrono::duration<double>(rate > 0 ? 1 / rate : 0);
  throw base::failure(Errc::bad_argument, "a pump's {} per second cannot be {}", what, rate);
}

// Asked before anything opens a descriptor, which could be given this very number.
Descriptor open_descriptor_of(const CompletionSource& source) {
  const Descriptor descriptor = source.descriptor();
  if (descriptor != no_descriptor) os::require_open(descriptor);
  return descriptor;
}

engine::Pump::Options engine_options(const PumpOptions& options) {
  if (options.batch == 0) throw Error(Errc::bad_argument, "a pump's batch cannot be zero");
  const base::Duration shortest =
      worker::positive(options.shortest_pause, "a pump's shortest pause");
  if (options.longest_pause.value() < shortest) {
    throw Error(Errc::bad_argument, "a pump's longest pause cannot be below its shortest");
  }
  return {.name = options.name,
          .engine_only = options.polling == Polling::exclusive,
          .lingers = options.wake_ups_per_second == 0 && options.completions_per_second == 0,
          .wake_gap = Interval(gap_at(options.wake_ups_per_second, "wake-ups")).value(),
          .shortest_pause = shortest,
          .longest_pause = options.longest_pause.value()};
}

}  // namespace

// Presents a user's source to the engine's pump. Once it has stopped it no longer passes calls on,
// so that it may stop in the middle of one.
class detail::PumpState final : public engine::Source,
                                public std::enable_shared_from_this<PumpState> {
 public:
  PumpState(engine::UserContext& its_context, CompletionSource& source, PumpOptions options)
      : context(its_context),
        source_(source),
        options_(std::move(options)),
        descriptor_(options_.arm ? open_descriptor_of(source) : no_descriptor),
        completion_gap_(gap_at(options_.completions_per_second, "completions")),
        pump_(context->context, engine_options(options_)),
        ending_(context->context, options_.name, [this] { end(); }) {}

  void start() {
    lease_ = engine::Lease(context->context.engine());
    const Hold hold = worker::hold(*context);
    pump_.add(*this);
    pump_.hand_over();
  }

  // For the public calls, in the process that made it.
  std::size_t poll_for_application() noexcept {
    if (failing_) return 0;
    if (options_.polling == Polling::shared) {
      if (running_ && !pump_.note_poll()) if_free([this] { pump_.resume(); });
      return take();
    }
    if (options_.polling == Polling::exclusive && running_) return 0;
    const Hold hold = worker::try_hold(*context);
    if (!hold || inside_) return 0;
    if (running_ && !pump_.note_poll()) pump_.resume();
    const Inside inside(*this);
    return take();
  }

  void away() noexcept {
    if_free([this] { pump_.hand_over(); });
  }

  void stop(bool for_good) noexcept {
    const Hold hold = worker::hold(*context);
    running_ = false;
    if (std::exchange(armed_, false)) attempt([this] { source_.disarm(); });
    abandoned_ = for_good;
    if (!inside_) return pump_.clear();
    kept_ = shared_from_this();
    ending_.raise();
  }

  [[nodiscard]] bool running() const noexcept { return running_; }
  [[nodiscard]] std::optional<Error> failure() const { return failed_ ? failure_ : std::nullopt; }
  [[nodiscard]] PumpStatistics statistics() const noexcept { return pump_.statistics(); }

  const engine::ContextReference context;

 private:
  // Marks a call to the source, with the context held.
  struct Inside : engine::UserCode {
    explicit Inside(PumpState& state) noexcept
        : flag(state.inside_), before(std::exchange(flag, true)) {}
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;
    ~Inside() { flag = before; }

    bool& flag;
    bool before;
  };

  [[nodiscard]] Traits traits() const noexcept override {
    return {.handle = descriptor_, .urgent = false, .costly = false};
  }

  bool poll() noexcept override {
    if (!running_) return false;
    const Inside inside(*this);
    const std::size_t taken = take();
    if (taken > 0 && completion_gap_.count() > 0) {
      paid_until_ = std::max(paid_until_, base::Clock::now() - burst) +
                    Interval(completion_gap_ * static_cast<double>(taken)).value();
      pump_.rest_until(paid_until_);
    }
    return taken > 0;
  }

  bool arm() noexcept override {
    if (!running_) return true;
    armed_ = true;
    attempt([this] { source_.arm(); });
    if (poll()) return false;
    if (hung_up_) {
      attempt([this] {
        throw base::failure(std::make_error_code(std::errc::broken_pipe),
                            "descriptor {} has failed or hung up", descriptor_);
      });
    }
    return true;
  }

  void hung_up() noexcept override { hung_up_ = true; }

  void disarm() noexcept override {
    if (std::exchange(armed_, false)) attempt([this] { source_.disarm(); });
  }

  void notified() noexcept override {
    if (running_) attempt([this] { source_.acknowledge(); });
  }

  std::size_t take() noexcept {
    try {
      return failing_ ? 0 : source_.poll(options_.batch);
    } catch (...) {
      fail();
      return 0;
    }
  }

  template <class Call>
  void attempt(Call call) noexcept {
    const Inside inside(*this);
    try {
      if (!failing_) call();
    } catch (...) {
      fail();
    }
  }

  // If the context is not to be had, the engine finds out by itself.
  template <class Call>
  void if_free(Call call) noexcept {
    if (const Hold hold = worker::try_hold(*context); hold && running_ && !inside_) call();
  }

  // For the exception being handled, perhaps without the context.
  void fail() noexcept {
    if (failing_.exchange(true)) return;
    failure_ = base::current_failure();
    failed_ = true;
    running_ = false;
    ending_.raise();
  }

  // What could not be done in the middle of a call.
  void end() {
    const std::shared_ptr<PumpState> self = weak_from_this().lock();
    kept_.reset();
    if (!self) return;
    pump_.clear();
    if (!failed_ || abandoned_ || std::exchange(reported_, true)) return;
    if (options_.on_failure) return options_.on_failure(*failure_);
    context->context.engine().log()->write(LogLevel::error, "the source of \"{}\" has failed: {}",
                                           options_.name, failure_->what());
  }

  CompletionSource& source_;
  const PumpOptions options_;
  const Descriptor descriptor_;
  const std::chrono::duration<double> completion_gap_;
  engine::Lease lease_;

  std::atomic<bool> running_{true};
  std::atomic<bool> failing_{false};
  std::atomic<bool> failed_{false};  // Publishes `failure_`.
  std::optional<Error> failure_;

  // Under the context.
  bool inside_ = false;
  bool armed_ = false;
  bool hung_up_ = false;
  bool abandoned_ = false;
  bool reported_ = false;
  base::Time paid_until_;
  std::shared_ptr<PumpState> kept_;  // Until `end`.
  engine::Pump pump_;
  engine::Event ending_;
};

namespace {

// Null if it is empty or inherited.
detail::PumpState* own(const std::shared_ptr<detail::PumpState>& state) noexcept {
  return state != nullptr && !state->context->context.inherited() ? state.get() : nullptr;
}

}  // namespace

CompletionSource::~CompletionSource() = default;

Pump::Pump() noexcept = default;

Pump::Pump(Context& context, CompletionSource& source, PumpOptions options) {
  state_ = {new detail::PumpState(worker::EngineAccess::of(context), source, std::move(options)),
            worker::DeleteUnlessInherited{}};
  state_->start();
}

Pump::Pump(Pump&& other) noexcept = default;

Pump& Pump::operator=(Pump&& other) noexcept {
  Pump previous(std::move(other));
  std::swap(state_, previous.state_);
  return *this;
}

Pump::~Pump() {
  if (auto* const state = own(state_)) state->stop(true);
}

std::size_t Pump::poll() noexcept {
  auto* const state = own(state_);
  return state != nullptr ? state->poll_for_application() : 0;
}

void Pump::away() noexcept {
  if (auto* const state = own(state_)) state->away();
}

void Pump::stop() noexcept {
  if (auto* const state = own(state_)) state->stop(false);
}

bool Pump::running() const noexcept {
  const auto* const state = own(state_);
  return state != nullptr && state->running();
}

std::optional<Error> Pump::failure() const { return state_ ? state_->failure() : std::nullopt; }

PumpStatistics Pump::statistics() const noexcept {
  return state_ ? state_->statistics() : PumpStatistics{};
}

}  // namespace headway
