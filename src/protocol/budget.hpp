#pragma once

#include <cstddef>

#include "base/intrusive_list.hpp"

namespace headway::protocol {

class Budget;
class Outbound;

// The memory that one worker will spend on eager messages that nobody has received.
class BudgetPool {
 public:
  explicit BudgetPool(std::size_t total) noexcept : total_(total), free_(total) {}

 private:
  friend class Budget;

  std::size_t total_;
  std::size_t free_;
  std::size_t member_count_ = 0;
  base::IntrusiveList<Budget> members_;
};

// One peer's share of the pool, at the receiving end. Each byte of it is with the peer, held by a
// message, or owed back to the peer. It grows when the peer asks, and is recalled when another
// needs it more.
class Budget : public base::ListNode<> {
 public:
  Budget(BudgetPool& pool, Outbound& outbound) noexcept : pool_(pool), outbound_(outbound) {}

  void open() noexcept;
  // Gives the pool all but what messages hold; that follows as they are freed.
  void close() noexcept;

  // False if the peer has overspent.
  [[nodiscard]] bool spend(std::size_t cost) noexcept {
    if (cost > with_peer_) [[unlikely]] {
      return false;
    }
    with_peer_ -= cost;
    return true;
  }
  void free(std::size_t cost) noexcept {
    owed_ += cost;
    if (owed_ >= repay_at_) [[unlikely]] {
      repay();
    }
  }

  void on_ask() noexcept;
  [[nodiscard]] bool on_surrender(std::size_t bytes) noexcept;

 private:
  void repay() noexcept;
  void resize(std::size_t share) noexcept;
  std::size_t take_owed() noexcept;
  void recall_from_others() noexcept;

  std::size_t with_peer_ = 0;
  std::size_t owed_ = 0;
  std::size_t repay_at_ = 0;
  std::size_t share_ = 0;
  bool recalled_ = false;
  BudgetPool& pool_;
  Outbound& outbound_;
};

}  // namespace headway::protocol
