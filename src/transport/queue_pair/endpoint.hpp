#pragma once

#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "base/intrusive_list.hpp"
#include "transport/queue_pair/adapter.hpp"

namespace headway::transport::queue_pair {

class Domain;

// A queue pair that a domain has admitted. It stays there after its user has let go, until nothing
// more can come of it.
class Endpoint final : public base::ListNode<>, private QueuePair::Owner {
 public:
  // Any of these may let go of the endpoint.
  class User {
   public:
    virtual void on_connected(const Card& /*peer*/) noexcept {}
    virtual void on_broken(const Error& cause) noexcept = 0;
    // The next three come only from a poll. All work up to that with this mark has finished.
    virtual void on_finished(std::uint32_t mark) noexcept = 0;
    virtual void on_message(base::Bytes /*message*/) noexcept {}
    // Every result from before `Endpoint::drain` has been delivered.
    virtual void on_drained() noexcept {}
    // The domain is short of receives, and would like some back.
    virtual void on_shortage() noexcept {}

   protected:
    ~User() = default;
  };

  struct LetGo {
    void operator()(Endpoint* endpoint) const noexcept;
  };
  // Once it lets go, the adapter does no more reads or writes through that pair.
  using Handle = std::unique_ptr<Endpoint, LetGo>;

  Endpoint(Domain& domain, std::uint32_t slot, User& user) noexcept
      : domain_(domain), slot_(slot), user_(&user) {}

  // Until its user lets go.
  [[nodiscard]] QueuePair& pair() const noexcept { return *pair_; }
  // The id for work that is to be reported with `mark`.
  [[nodiscard]] std::uint64_t id(std::uint32_t mark) const noexcept {
    return std::uint64_t{slot_} << 32U | mark;
  }
  // These return false if the pair has broken, which the user has then heard.
  bool post(std::span<const Work> chain) noexcept {
    for (const Work& work : chain) results_due_ += work.signalled ? 1 : 0;
    return posted(pair_->post(chain));
  }
  bool post(const Receive& receive) noexcept {
    return user_ != nullptr && posted(pair_->post({&receive, 1}));
  }
  // Asks for `on_drained`.
  void drain() noexcept;

 private:
  friend class Domain;

  bool posted(std::error_code refusal) noexcept {
    if (refusal) [[unlikely]] {
      on_refused(refusal);
    }
    return !refusal;
  }
  void on_refused(std::error_code refusal) noexcept;
  void on_connected(const Card& peer) noexcept override;
  void on_broken(const Error& cause) noexcept override;
  void on_quiet() noexcept override;

  Domain& domain_;
  std::uint32_t slot_;
  User* user_;  // Null once it has let go.
  std::unique_ptr<QueuePair> pair_;
  bool failed_ = false;

  // The domain's notes. It is in at most one of that's lists.
  std::uint64_t results_due_ = 0;  // These two only grow.
  std::uint64_t results_ = 0;
  std::optional<std::uint64_t> doubted_at_;  // The second, when it was last looked at.
  std::size_t sends_ = 0;
  std::size_t promised_ = 0;
  std::size_t lent_ = 0;  // Of the promised, from the domain's allowance.
  bool shares_receives_ = false;
  bool stuck_ = false;  // It was let go of, and is to be retired when next it hears anything.
  bool quiet_ = false;
  base::Time stop_deadline_;
  std::uint64_t drained_at_ = 0;
};

}  // namespace headway::transport::queue_pair
