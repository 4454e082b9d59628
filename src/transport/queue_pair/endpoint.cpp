#include "transport/queue_pair/endpoint.hpp"

#include "base/failure.hpp"
#include "transport/queue_pair/domain.hpp"

namespace headway::transport::queue_pair {

void Endpoint::LetGo::operator()(Endpoint* endpoint) const noexcept {
  endpoint->domain_.retire(*endpoint);
}

void Endpoint::drain() noexcept { domain_.await_drain(*this); }

void Endpoint::on_refused(std::error_code refusal) noexcept {
  try {
    on_broken(base::failure(Errc::peer_lost, "the connection broke: the adapter refused work: {}",
                            refusal.message()));
  } catch (const std::bad_alloc&) {
    on_broken(base::current_failure());
  }
}

void Endpoint::on_connected(const Card& peer) noexcept {
  if (stuck_) return domain_.retire(*this);
  if (user_ != nullptr) user_->on_connected(peer);
}

void Endpoint::on_broken(const Error& cause) noexcept {
  if (stuck_) return domain_.retire(*this);
  if (!std::exchange(failed_, true) && user_ != nullptr) user_->on_broken(cause);
}

void Endpoint::on_quiet() noexcept {
  quiet_ = true;
  if (user_ == nullptr && !stuck_) drain();
}

}  // namespace headway::transport::queue_pair
