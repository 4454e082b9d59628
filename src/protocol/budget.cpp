#include "protocol/budget.hpp"

#include <algorithm>

#include "protocol/outbound.hpp"
#include "protocol/wire.hpp"

namespace headway::protocol {
namespace {

constexpr base::Duration wait_for_surrender = std::chrono::milliseconds(250);

std::size_t excess(std::size_t amount, std::size_t over) noexcept {
  return amount - std::min(amount, over);
}

}  // namespace

BudgetPool::BudgetPool(engine::Context& context, std::size_t total)
    : total_(total),
      free_(total),
      patience_(context, "budget recall", [this] { answer_asks(false); }) {}

void BudgetPool::answer_asks(bool may_wait) noexcept {
  if (asking_.empty()) return;
  asking_.for_each([&](Budget& budget) {
    if (budget.grow() || !may_wait) budget.answer();
  });
  if (asking_.empty()) patience_.cancel();
}

void Budget::open() noexcept {
  pool_.members_.push_back(*this);
  // The k-th peer starts with 1/(16k) of the pool, so thousands leave most of it free.
  resize(std::min(pool_.total_ / 16 / ++pool_.member_count_, pool_.free_ / 4));
  with_peer_ = share_;
  outbound_.control(wire::credit, share_);
}

void Budget::close() noexcept {
  if (!is_open()) return;
  pool_.members_.erase(*this);
  pool_.asking_.exclude(*this);
  --pool_.member_count_;
  owed_ += std::exchange(with_peer_, 0);
  repay();
  end_recall();
}

void Budget::resize(std::size_t share) noexcept {
  pool_.free_ = pool_.free_ + share_ - share;
  share_ = share;
  repay_at_ = is_open() ? share / 4 : 0;
}

std::size_t Budget::take_owed() noexcept {
  with_peer_ += owed_;
  return std::exchange(owed_, 0);
}

void Budget::repay() noexcept {
  if (is_open()) return outbound_.control(wire::credit, take_owed());
  resize(share_ - std::exchange(owed_, 0));
}

bool Budget::on_ask(std::size_t cost) noexcept {
  if (cost > wire::eager_cost(wire::largest_eager) || pool_.asking_.contains(*this)) return false;
  if (!is_open()) return true;  // The peer is being told that we close, which ends its send.
  asked_for_ = cost;
  const bool met = grow() || share_ + excess(cost, unused()) > pool_.total_ / 2;
  if (!met) recall_from_others();
  if (met || pool_.recalls_ == 0) {
    answer();
  } else {
    if (pool_.asking_.empty()) pool_.patience_.start(wait_for_surrender);
    pool_.asking_.push_back(*this);
  }
  return true;
}

// Returns whether the peer can now afford what it asked for.
bool Budget::grow() noexcept {
  const std::size_t total = pool_.total_;
  const std::size_t needed = excess(asked_for_, unused());
  const std::size_t room = excess(total / 2, share_);
  // A peer that has its fair share leaves an eighth of the pool for those that have not.
  const std::size_t reserve = share_ < total / pool_.member_count_ ? 0 : total / 8;
  if (needed > std::min(room, excess(pool_.free_, reserve))) return false;
  // Doubling spares it the next asks, but only while the pool has plenty.
  const std::size_t growth =
      std::max(needed, std::min({share_ + needed, room, excess(pool_.free_, total / 4)}));
  resize(share_ + growth);
  owed_ += growth;
  return true;
}

void Budget::answer() noexcept {
  pool_.asking_.exclude(*this);
  outbound_.control(wire::answer, take_owed());
}

void Budget::recall_from_others() noexcept {
  pool_.members_.for_each([this](Budget& other) {
    if (other.unused() <= share_ || other.recalled_ || pool_.asking_.contains(other)) return;
    other.recalled_ = true;
    ++pool_.recalls_;
    other.resize(other.share_ - std::exchange(other.owed_, 0));
    other.outbound_.control(wire::recall, 0);
  });
}

bool Budget::on_surrender(std::size_t bytes) noexcept {
  if (!is_open()) return true;
  if (!spend(bytes)) return false;
  resize(share_ - bytes);
  end_recall();
  return true;
}

void Budget::end_recall() noexcept {
  if (std::exchange(recalled_, false)) --pool_.recalls_;
  pool_.answer_asks(pool_.recalls_ > 0);
}

}  // namespace headway::protocol
