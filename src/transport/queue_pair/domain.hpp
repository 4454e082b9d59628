#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "os/shared_memory.hpp"
#include "transport/queue_pair/endpoint.hpp"
#include "transport/queue_pair/receive_stock.hpp"
#include "transport/transport.hpp"

namespace headway::transport::queue_pair {

// All that one worker's connections on one adapter share. It admits only what the completion queue
// can hold, since an overrun would fail them all. With the context held.
class Domain {
 public:
  // A link on this domain.
  class Member : public base::ListNode<Member> {
   public:
    // It must let go of all that it has here.
    virtual void on_domain_lost(const Error& cause) noexcept = 0;
    // Follows a `borrow_reserve` that gave nothing.
    virtual void on_reserve() noexcept = 0;

   protected:
    ~Member() = default;
  };

  // Throws Error.
  Domain(const Surroundings& surroundings, std::unique_ptr<Adapter> adapter);
  Domain(const Domain&) = delete;
  Domain& operator=(const Domain&) = delete;
  // Waits for nothing. Any members hear of its failure.
  ~Domain();

  [[nodiscard]] Adapter& adapter() const noexcept { return *adapter_; }
  [[nodiscard]] const Adapter::Limits& limits() const noexcept { return limits_; }
  // A byte that peers may read and write, and that means nothing. Null unless the adapter streams.
  [[nodiscard]] const memory::Pin* proof() const noexcept { return proof_.get(); }

  void add(Member& member) noexcept { members_.push_back(member); }
  // Makes a queue pair, with `receives` posted for it. Throws Error.
  [[nodiscard]] Endpoint::Handle admit(Connector& connector, const Shape& shape,
                                       std::size_t receives, Endpoint::User& user);
  // Posts up to `wanted` more for a busy connection, and returns how many.
  [[nodiscard]] std::size_t lend(Endpoint& endpoint, std::size_t wanted) noexcept;
  void take_back(Endpoint& endpoint, std::size_t receives) noexcept;

  // A few buffers stay pinned, to send from when no more memory can be. Every buffer of the largest
  // message's size that the adapter has sent from is offered back.
  [[nodiscard]] memory::Buffer borrow_reserve() noexcept;
  void offer_reserve(memory::Buffer pinned) noexcept;

  // As an engine's source has them.
  bool poll() noexcept;
  [[nodiscard]] bool arm() noexcept;

  // A port has gone down. An adapter may then stop retrying and never say so, so work that is under
  // way must move, or its pair counts as broken.
  void doubt_work() noexcept;
  // It is of no more use, and is to be destroyed.
  void fail(const Error& cause) noexcept;
  [[nodiscard]] bool has_failed() const noexcept { return failure_.has_value(); }

 private:
  friend class Endpoint;

  void make_room(std::size_t results);
  void promise(Endpoint& endpoint);
  void retire(Endpoint& endpoint) noexcept;
  void await_drain(Endpoint& endpoint) noexcept;
  void give_up_on_stopping() noexcept;
  void judge_work() noexcept;
  void finish_drains() noexcept;
  void forget(Endpoint& endpoint) noexcept;
  void dispatch(const Result& result);
  Endpoint* receiver(const Result& result) noexcept;

  engine::Pump& pump_;
  // The buffers are given back only after the adapter has closed, and the pairs go before that.
  ReceiveStock stock_;
  std::unique_ptr<Adapter> adapter_;
  Adapter::Limits limits_;
  std::vector<memory::Buffer> reserve_;
  bool reserve_wanted_ = false;
  os::Mapping proof_page_;
  std::unique_ptr<memory::Pin> proof_;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;      // By slot.
  std::vector<std::uint32_t> free_slots_;                 // It has room for all.
  std::unordered_map<std::uint32_t, Endpoint*> sharers_;  // Of the receive queue, by number.
  Endpoint* recent_sharer_ = nullptr;
  std::uint32_t recent_number_ = 0;
  base::IntrusiveList<Member, Member> members_;

  std::size_t sends_ = 0;  // That all endpoints may have outstanding.
  std::size_t pinning_budget_ = os::pinning_budget();
  std::size_t lent_ = 0;
  base::Time lend_again_;
  base::IntrusiveList<Endpoint> borrowers_;
  base::IntrusiveList<Endpoint> stopping_;  // May yet take shared receives.
  base::IntrusiveList<Endpoint> draining_;
  engine::Timer stop_timer_;
  base::Duration doubt_time_;
  engine::Timer doubt_timer_;

  std::array<Result, Adapter::largest_poll> results_{};
  std::size_t results_held_ = 0;  // Taken by `arm`, for the next poll.
  // Results taken, plus a queueful for each time that it was found empty. Whatever was in the queue
  // has been taken once this has grown by its capacity.
  std::uint64_t taken_ = 0;
  std::optional<Error> failure_;
};

}  // namespace headway::transport::queue_pair
