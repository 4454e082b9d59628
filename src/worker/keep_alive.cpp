#include "worker/keep_alive.hpp"

#include <algorithm>
#include <array>

#include "os/process.hpp"

namespace headway::worker {
namespace {

using namespace std::chrono_literals;

constexpr int beats_per_limit = 5;
constexpr std::size_t steps_per_period = 8;

base::Duration period_for(base::Duration limit) {
  if (limit == base::Duration::zero()) return 1h;
  return std::clamp<base::Duration>(limit / beats_per_limit, 1ms, 1h);
}

}  // namespace

std::shared_ptr<KeepAliveThread> KeepAliveThread::shared(const os::Placement& placement) {
  return os::shared_per_process<KeepAliveThread>(
      [&] { return std::make_shared<KeepAliveThread>(placement); });
}

// The engine's thread has given the warnings about this placement already.
KeepAliveThread::KeepAliveThread(const os::Placement& placement)
    : context_(engine::UserContext::make(
          engine::Engine::start_private("headway-alive", {.placement = placement,
                                                          .log = std::make_shared<const base::Log>(
                                                              LogLevel::error, LogSink{})}),
          Lock::mutex, "keep-alive")) {}

KeepAliveThread::~KeepAliveThread() { context_.drop_reference(); }

std::shared_ptr<engine::TimerGroup> KeepAliveThread::group_for(base::Duration period) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = groups_.find(period); found != groups_.end()) {
    if (auto group = found->second.lock()) return group;
  }
  std::erase_if(groups_, [](const auto& entry) { return entry.second.expired(); });
  auto group = std::make_shared<engine::TimerGroup>(context_.context, period, steps_per_period,
                                                    engine::Pace::user);
  groups_[period] = group;
  return group;
}

Heartbeat::Heartbeat(KeepAliveThread& thread, os::Socket socket, base::Duration own_limit,
                     base::Duration peer_limit, std::function<void()> on_silence)
    : socket_(std::move(socket)),
      period_(std::min(period_for(own_limit), period_for(peer_limit))),
      own_limit_(own_limit),
      silence_(-period_),  // The first beat may come at once.
      on_silence_(std::move(on_silence)),
      group_(thread.group_for(period_)),
      timer_(*group_, "heartbeat", [this] { beat(); }) {}

// The end of this socket only counts as silence. The link reports a death, after the last frame.
void Heartbeat::beat() noexcept {
  socket_.write(base::bytes_of(std::byte{0}));
  std::array<std::byte, 4096> beats;
  const os::Moved heard = socket_.read(beats);
  if (heard.ended) hung_up_ = true;
  silence_ = heard.bytes > 0 ? base::Duration::zero() : silence_ + period_;
  // The last beat heard may have been a period old.
  if (own_limit_ != base::Duration::zero() && silence_ + period_ > own_limit_ - period_ &&
      silence_ > period_) {
    timer_.leave();
    on_silence_();
  }
}

}  // namespace headway::worker
