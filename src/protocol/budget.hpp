#pragma once

#include <algorithm>
#include <cstddef>

#include "base/intrusive_list.hpp"
#include "engine/engine.hpp"

namespace headway::protocol {

class Budget;
class Outbound;

struct Asking;

// The memory that one worker will spend on eager messages that nobody has received.
class BudgetPool {
 public:
  BudgetPool(engine::Context& context, std::size_t total);

 private:
  friend class Budget;

  void answer_asks(bool may_wait) noexcept;

  std::size_t total_;
  std::size_t free_;
  std::size_t member_count_ = 0;
  base::IntrusiveList<Budget> members_;

  // Asks that only a surrender can meet wait for it, though not for long: the peer may be stopped.
  base::IntrusiveList<Budget, Asking> asking_;
  std::size_t recalls_ = 0;
  engine::Timer patience_;
};

// One peer's share of the pool, at the receiving end. Each byte of it is with the peer, held by a
// message, or owed back to the peer. It grows when the peer asks, and is recalled when another
// needs it more.
class Budget : public base::ListNode<>, public base::ListNode<Asking> {
 public:
  Budget(BudgetPool& pool, Outbound& outbound) noexcept : pool_(pool), outbound_(outbound) {}

  void open() noexcept;
  // Gives the pool all but what messages hold; that follows as they are freed.
  void close() noexcept;

  // These three return false if the peer broke the protocol.
  [[nodiscard]] bool spend(std::size_t cost) noexcept {
    if (cost > with_peer_) [[unlikely]] {
      return false;
    }
    with_peer_ -= cost;
    return true;
  }
  [[nodiscard]] bool on_ask(std::size_t cost) noexcept;
  [[nodiscard]] bool on_surrender(std::size_t bytes) noexcept;

  // How much may be spent and freed at once by `pass`, which does no more than count.
  [[nodiscard]] std::size_t passable() const noexcept {
    return owed_ < repay_at_ ? std::min(with_peer_, repay_at_ - owed_ - 1) : 0;
  }
  void pass(std::size_t cost) noexcept {
    with_peer_ -= cost;
    owed_ += cost;
  }
  void free(std::size_t cost) noexcept {
    owed_ += cost;
    if (owed_ >= repay_at_) [[unlikely]] {
      repay();
    }
  }

 private:
  friend class BudgetPool;

  [[nodiscard]] bool is_open() const noexcept { return base::ListNode<>::linked(); }
  [[nodiscard]] std::size_t unused() const noexcept { return with_peer_ + owed_; }
  bool grow() noexcept;
  void answer() noexcept;
  void repay() noexcept;
  void resize(std::size_t share) noexcept;
  std::size_t take_owed() noexcept;
  void recall_from_others() noexcept;
  void end_recall() noexcept;

  std::size_t with_peer_ = 0;
  std::size_t owed_ = 0;
  std::size_t repay_at_ = 0;
  std::size_t share_ = 0;
  std::size_t asked_for_ = 0;
  bool recalled_ = false;
  BudgetPool& pool_;
  Outbound& outbound_;
};

}  // namespace headway::protocol
