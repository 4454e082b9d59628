#pragma once

#include <memory>
#include <string>
#include <vector>

#include "transport/queue_pair/domain.hpp"
#include "transport/queue_pair/link.hpp"
#include "transport/transport.hpp"

namespace headway::transport::queue_pair {

// One worker's domains and links of one RDMA interface, polled together.
class Hub : public Transport {
 public:
  explicit Hub(const Surroundings& surroundings) : surroundings_(surroundings) {}

  bool poll() noexcept final;
  bool arm() noexcept final;
  // An arming cannot be undone, and costs one notice at most.
  void disarm() noexcept final {}
  void left_alone() noexcept final { look_on_if_needed(); }

  // For links.
  [[nodiscard]] const Surroundings& surroundings() const noexcept { return surroundings_; }
  [[nodiscard]] bool polling() const noexcept { return polling_; }
  // Has the link push at the end of this poll.
  void cork(QueuePairLink& link) noexcept { corked_.include(link); }
  // Has the next poll attend to it.
  void make_due(QueuePairLink& link) noexcept;
  void note_backlog(QueuePairLink& link, bool has_backlog) noexcept {
    if (has_backlog != backlogged_.contains(link)) change_backlog(link);
  }
  void leave(QueuePairLink& link) noexcept;

 protected:
  struct Named {
    std::string name;
    std::unique_ptr<Domain> domain;
  };

  [[nodiscard]] const std::vector<Named>& domains() const noexcept { return domains_; }
  // A lane opens by the connection manager's events, which so must not wait for a busy engine.
  // Polls look for them now and then, or next if told to. The first returns whether there was any.
  virtual bool poll_manager() noexcept = 0;
  void poll_manager_next() noexcept { polls_until_manager_ = 1; }

  // Null if it is not open.
  [[nodiscard]] Domain* find_domain(std::string_view name) noexcept;
  // Throws Error.
  Domain& open_domain(std::string name, std::unique_ptr<Adapter> adapter);
  // Closes it at once, even if nobody polls, since the system may be waiting for that. Not for a
  // poll to call.
  void fail_domain(std::string_view name, const Error& cause) noexcept;
  // For the destructor of whatever the adapters depend on.
  void close_domains() noexcept { domains_.clear(); }

 private:
  void close_failed_domains() noexcept;
  void change_backlog(QueuePairLink& link) noexcept;
  void look_on_if_needed() noexcept;

  Surroundings surroundings_;
  std::vector<Named> domains_;
  std::uint32_t polls_until_manager_ = 1;
  bool polling_ = false;
  bool looking_on_ = false;
  base::IntrusiveList<QueuePairLink, Corked> corked_;
  base::IntrusiveList<QueuePairLink, Due> due_;
  base::IntrusiveList<QueuePairLink, Backlogged> backlogged_;
};

}  // namespace headway::transport::queue_pair
