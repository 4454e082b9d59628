#include "worker/keep_alive.hpp"

#include <algorithm>
#include <array>

#include "os/process.hpp"

namespace headway::worker {
namespace {

using namespace std::chrono_literals;

constexpr int beats_per_limit = 5;

base::Duration period_for(base::Duration limit) {
  if (limit == base::Duration::zero()) return 1h;
  return std::clamp<base::Duration>(limit / beats_per_limit, 1ms, 1h);
}

}  // namespace

std::shared_ptr<KeepAliveThread> KeepAliveThread::shared() {
  return os::shared_per_process<KeepAliveThread>(
      [] { return std::make_shared<KeepAliveThread>(); });
}

Heartbeat::Heartbeat(KeepAliveThread& thread, os::Socket socket, base::Duration own_limit,
                     base::Duration peer_limit, std::function<void()> on_silence)
    : context_(thread.context),
      socket_(std::move(socket)),
      period_(std::min(period_for(own_limit), period_for(peer_limit))),
      own_limit_(own_limit),
      silence_(-period_),  // The first beat may come at once.
      on_silence_(std::move(on_silence)) {
  timer_.emplace(engine::Loop{*thread.engine, context_}, [this] { beat(); });
  schedule();
}

Heartbeat::~Heartbeat() {
  const engine::Hold hold(context_);
  timer_.reset();
}

// On a multiple of the period, so that all peers share one wake-up.
void Heartbeat::schedule() noexcept {
  timer_->start(base::Time((base::Clock::now().time_since_epoch() / period_ + 1) * period_));
}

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
    return on_silence_();
  }
  schedule();
}

}  // namespace headway::worker
