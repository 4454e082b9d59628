#include "worker/connection.hpp"

#include <algorithm>
#include <limits>

#include "base/failure.hpp"
#include "worker/connections.hpp"

namespace headway::worker {
namespace {

double in_seconds(base::Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

std::string name_of(const Dialer::Target& target) {
  if (const auto* contact = std::get_if<Contact>(&target)) {
    return fmt::format("worker {:016x}", contact->identity);
  }
  const auto& [host, port] = std::get<HostPort>(target);
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

}  // namespace

Connection::Connection(Connections& owner)
    : slot_(owner.home(), *this),
      session_(slot_.peer, owner.shared(), *this),
      owner_(owner),
      timer_(owner.party().context, "connection", [this] { on_timer(); }) {}

void Connection::aim(Dialer::Target target, const ConnectOptions& options) {
  name_ = name_of(target);
  if (const auto* contact = std::get_if<Contact>(&target)) identity_ = contact->identity;
  target_ = std::make_unique<Dialer::Target>(std::move(target));
  deadline_ = options.deadline;
}

void Connection::start() noexcept {
  wanted_ = true;
  if (!deadline_) deadline_ = owner_.party().settings.connect_timeout;
  timer_.start(deadline_->time());
  dial();
}

void Connection::dial() noexcept {
  if (!wanted_ || !target_ || dialer_ || (identity_ && owner_.is_admitting(*identity_))) return;
  try {
    dialer_ = std::make_unique<Dialer>(owner_.party(), *target_, deadline_->time(),
                                       static_cast<Dialer::Observer&>(*this));
  } catch (...) {
    session_.end(base::current_failure());
  }
}

void Connection::on_dial_failed(const Error& cause) noexcept {
  dialer_.reset();
  if (!identity_ || !owner_.resume_admission(*identity_)) session_.end(cause);
}

void Connection::open(Agreement agreement) noexcept {
  dialer_.reset();
  target_.reset();
  timer_.cancel();
  wanted_ = true;
  try {
    if (agreement.by_address) identity_ = agreement.peer.identity;
    if (name_.empty() || identity_) name_ = std::move(agreement.place);
    passed_over_ = std::move(agreement.passed_over);
    const base::Duration own_limit = owner_.party().settings.keep_alive;
    const base::Duration peer_limit(std::min<std::uint64_t>(
        agreement.peer.keep_alive_nanoseconds, std::numeric_limits<base::Duration::rep>::max()));
    if (std::max(own_limit, peer_limit) > base::Duration::zero() &&
        agreement.peer.identity != owner_.party().identity) {
      heartbeat_ =
          std::make_unique<Heartbeat>(owner_.keep_alive_thread(), std::move(agreement.socket),
                                      own_limit, peer_limit, [this] { timer_.start_now(); });
    }
    device_ = agreement.link->device_name();
    session_.attach(std::move(agreement.link));
    transport_ = agreement.driver->name;
  } catch (...) {
    return session_.end(base::current_failure());
  }
  owner_.on_opened(*this);
}

void Connection::open_other_end(Agreement agreement) noexcept {
  if (!session_.opened() || session_.cause() || std::exchange(both_ends_open_, true)) return;
  try {
    session_.attach(std::move(agreement.link));
  } catch (...) {
    session_.end(base::current_failure());
  }
}

void Connection::on_timer() noexcept {
  if (session_.cause()) {
    session_.drop_links();
    return owner_.forget_oldest();
  }
  try {
    if (!session_.opened()) return session_.end(overdue());
    session_.give_up(heartbeat_->hung_up() ? std::nullopt : std::optional(overdue()));
  } catch (...) {
    session_.end(base::current_failure());
  }
}

Error Connection::overdue() const {
  if (session_.opened()) {
    return base::failure(Errc::peer_silent,
                         "it was silent for the keep-alive limit (HEADWAY_KEEP_ALIVE, {:g} s): it "
                         "is stopped or hung, or the network is down",
                         in_seconds(owner_.party().settings.keep_alive));
  }
  return base::failure(Errc::timed_out, "the handshake timed out ({})",
                       dialer_ ? dialer_->progress() : "the peer's own attempt stalled");
}

void Connection::on_session_end() noexcept {
  wanted_ = true;
  target_.reset();
  dialer_.reset();
  heartbeat_.reset();
  timer_.start_now();
  owner_.on_ended(*this);
}

std::optional<Error> Connection::failure() const {
  const std::optional<Error>& cause = session_.cause();
  if (!cause || name_.empty()) return cause;
  std::string_view text = cause->what();
  if (session_.opened()) return base::failure(cause->code(), "peer {}: {}", name_, text);
  if (text.starts_with(name_ + ": ")) text.remove_prefix(name_.size() + 2);
  return base::failure(cause->code(), "cannot connect to {}: {}", name_, text);
}

PeerStatistics Connection::statistics(base::Time now) {
  PeerStatistics statistics;
  statistics.peer = peer();
  statistics.name = name_;
  statistics.transport = transport_;
  statistics.device = device_;
  statistics.refused_transports = passed_over_;
  if (session_.cause()) statistics.failure = session_.cause()->what();
  session_.describe(statistics, now);
  return statistics;
}

}  // namespace headway::worker
