#include "protocol/budget.hpp"

#include <algorithm>

#include "protocol/outbound.hpp"
#include "protocol/wire.hpp"

namespace headway::protocol {
namespace {

// Enough for the largest eager messages to overlap.
constexpr std::size_t useful_share = 4 * wire::eager_cost(wire::largest_eager);

}  // namespace

void Budget::open() noexcept {
  pool_.members_.push_back(*this);
  // The k-th peer starts with 1/(16k) of the pool, so thousands leave most of it free.
  resize(std::min(pool_.total_ / 16 / ++pool_.member_count_, pool_.free_ / 4));
  with_peer_ = share_;
  if (share_ > 0) outbound_.control(wire::credit, share_);
}

void Budget::close() noexcept {
  if (!linked()) return;
  unlink();
  --pool_.member_count_;
  owed_ += std::exchange(with_peer_, 0);
  repay();
}

void Budget::resize(std::size_t share) noexcept {
  pool_.free_ = pool_.free_ + share_ - share;
  share_ = share;
  repay_at_ = linked() ? share / 4 : 0;
}

std::size_t Budget::take_owed() noexcept {
  with_peer_ += owed_;
  return std::exchange(owed_, 0);
}

void Budget::repay() noexcept {
  if (linked()) return outbound_.control(wire::credit, take_owed());
  resize(share_ - std::exchange(owed_, 0));
}

void Budget::on_ask() noexcept {
  if (linked()) {
    const std::size_t wanted = std::min(std::max(2 * share_, useful_share), pool_.total_ / 2);
    const std::size_t fair = pool_.total_ / pool_.member_count_;
    // A peer that has its fair share leaves an eighth of the pool for those that have not.
    const std::size_t reserve = share_ < fair ? 0 : std::min(pool_.free_, pool_.total_ / 8);
    const std::size_t growth = std::min(wanted - std::min(wanted, share_), pool_.free_ - reserve);
    resize(share_ + growth);
    owed_ += growth;
    if (share_ < wanted && share_ < std::max(fair, useful_share)) recall_from_others();
  }
  outbound_.control(wire::answer, take_owed());
}

void Budget::recall_from_others() noexcept {
  pool_.members_.for_each([this](Budget& other) {
    if (other.with_peer_ + other.owed_ <= share_ || &other == this || other.recalled_) return;
    other.recalled_ = true;
    other.resize(other.share_ - std::exchange(other.owed_, 0));
    other.outbound_.control(wire::recall, 0);
  });
}

bool Budget::on_surrender(std::size_t bytes) noexcept {
  if (!linked()) return true;
  if (!spend(bytes)) return false;
  resize(share_ - bytes);
  recalled_ = false;
  return true;
}

}  // namespace headway::protocol
