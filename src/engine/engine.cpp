#include "engine/engine.hpp"

#include <algorithm>

#include "os/process.hpp"
#include "os/thread.hpp"

namespace headway::engine {
namespace {

using namespace std::chrono_literals;

constexpr os::Poller::Key alarm_key = 0;
// As long as the slowest common scheduler tick, so that a lax timer needs no interrupt of its own.
constexpr base::Duration lax_slack = 4ms;

constinit thread_local const Engine* this_engine = nullptr;

}  // namespace

Engine::Engine() { poller_.add(alarm_.native(), alarm_key, os::Interest::read, os::Trigger::edge); }

std::shared_ptr<Engine> Engine::start(std::string name) {
  // The thread shares the object, so that it can finish its turn when stopped from a handler.
  auto engine = std::make_shared<Engine>();
  engine->thread_ = os::start_thread(std::move(name), [engine] { engine->run(); });
  return {engine.get(), [engine](Engine*) mutable { std::exchange(engine, nullptr)->stop(); }};
}

std::shared_ptr<Engine> Engine::shared() {
  return os::shared_per_process<Engine>([] { return start("headway"); });
}

bool Engine::is_this_thread() const noexcept { return this_engine == this; }

void Engine::stop() noexcept {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    alarm_.set(base::Time{});
  }
  if (is_this_thread()) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

void Engine::run() noexcept {
  this_engine = this;
  os::allow_late_timeouts(lax_slack);
  os::Poller::Batch batch;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const base::Time deadline = prepare_to_sleep();
    lock.unlock();
    const auto ready = poller_.wait(batch, deadline);
    lock.lock();
    collect(ready);
    if (reported_count_ == 0) continue;
    lock.unlock();
    for (Context* context : std::span(reported_).first(std::exchange(reported_count_, 0))) {
      context->try_run_missed();
      // A task forked, and this is the child: it has no descriptors, and nothing to return to.
      if (context->inherited()) return;
    }
    lock.lock();
  }
}

base::Time Engine::prepare_to_sleep() noexcept {
  if (exact_.earliest() == base::Time{}) return base::Time{};
  awake_ = false;
  set_alarm();
  return lax_.earliest();
}

void Engine::set_alarm() noexcept {
  if (awake_ || alarm_time_ == exact_.earliest()) return;
  alarm_time_ = exact_.earliest();
  alarm_.set(alarm_time_);
}

void Engine::collect(std::span<const os::Poller::Key> ready) noexcept {
  awake_ = true;
  for (const os::Poller::Key key : ready) {
    if (const auto found = watches_.find(key); found != watches_.end()) report(*found->second);
  }
  const base::Time now = base::Clock::now();
  // A time that has passed is no longer on the alarm, whether or not we have seen it ring.
  if (alarm_time_ <= now) alarm_time_ = base::never;
  expire(exact_, now);
  expire(lax_, now);
}

void Engine::expire(TimerHeap& heap, base::Time now) noexcept {
  while (heap.earliest() <= now && reported_count_ < reported_.size()) {
    auto& timer = static_cast<Timer&>(heap.front());
    heap.erase(timer);
    if (const auto again = timer.filter_ ? timer.filter_() : std::nullopt) {
      timer.due = now + again->delay;
      (again->lax ? lax_ : exact_).insert(timer);
    } else {
      report(timer);
    }
  }
}

void Engine::report(Event& event) noexcept {
  event.context_.record_missed(event);
  if (reported_count_ == 0 || reported_[reported_count_ - 1] != &event.context_) {
    reported_[reported_count_++] = &event.context_;
  }
}

Watch::Watch(Loop loop, os::NativeHandle handle, std::function<void()> handler)
    : Event(loop.context, std::move(handler)), engine_(loop.engine), handle_(handle) {
  const std::scoped_lock lock(engine_.mutex_);
  key_ = ++engine_.last_key_;
  engine_.watches_.emplace(key_, this);
  try {
    engine_.poller_.add(handle_, key_, os::Interest::none, os::Trigger::once);
  } catch (...) {
    engine_.watches_.erase(key_);
    throw;
  }
}

Watch::~Watch() {
  engine_.poller_.remove(handle_);
  const std::scoped_lock lock(engine_.mutex_);
  engine_.watches_.erase(key_);
  Engine::forget(*this);
}

void Watch::arm(os::Interest interest) noexcept {
  engine_.poller_.change(handle_, key_, interest, os::Trigger::once);
}

Timer::Timer(Loop loop, std::function<void()> handler, Filter filter)
    : Event(loop.context, std::move(handler)), engine_(loop.engine), filter_(std::move(filter)) {
  const std::scoped_lock lock(engine_.mutex_);
  engine_.exact_.reserve(engine_.timers_ + 1);
  engine_.lax_.reserve(engine_.timers_ + 1);
  ++engine_.timers_;
}

Timer::~Timer() {
  cancel();
  const std::scoped_lock lock(engine_.mutex_);
  --engine_.timers_;
}

void Timer::start(base::Time when) noexcept {
  const std::scoped_lock lock(engine_.mutex_);
  if (heap != nullptr) heap->erase(*this);
  Engine::forget(*this);
  due = when;
  if (when != base::never) engine_.exact_.insert(*this);
  engine_.set_alarm();
}

}  // namespace headway::engine
