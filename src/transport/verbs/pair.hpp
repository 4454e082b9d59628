#pragma once

#include <optional>
#include <variant>

#include "os/network.hpp"
#include "transport/verbs/adapter.hpp"
#include "transport/verbs/manager.hpp"

namespace headway::transport::verbs {

// A queue pair, and the connection manager's id that connects it. The pair is not on that id's
// context, so this takes it through its states itself.
class Pair final : public queue_pair::QueuePair, private Manager::Addressee {
 public:
  struct Route {
    os::Endpoint from;
    os::Endpoint to;
    base::Duration limit;  // On dialing it.
  };
  // A connection request, whose id is taken only if it could be accepted.
  struct Request {
    Manager::Id* id;
    rdma_conn_param parameters;
  };

  // Throws Error.
  Pair(Adapter& adapter, Manager& manager, std::uint8_t port, const queue_pair::Shape& shape,
       Owner& owner, std::variant<Route, Request> purpose);

  [[nodiscard]] std::uint32_t number() const noexcept override { return pair_->qp_num; }
  void connect(const queue_pair::Card& own) override;
  [[nodiscard]] std::error_code post(std::span<const queue_pair::Work> chain) noexcept override;
  [[nodiscard]] std::error_code post(std::span<const queue_pair::Receive> chain) noexcept override;
  [[nodiscard]] bool is_stuck() const noexcept override { return stuck_; }
  void stop() noexcept override;

  [[nodiscard]] std::uint8_t port() const noexcept { return port_; }
  // It may be destroyed by this.
  void on_device_event(ibv_event_type type) noexcept;

 private:
  void on_event(const rdma_cm_event& event) noexcept override;
  void on_dialing_event(const rdma_cm_event& event);
  void dial();
  void resolve_address();
  void accept(const Request& request);
  void make_ready(rdma_cm_id& id);
  [[nodiscard]] rdma_conn_param parameters() const noexcept;
  [[nodiscard]] Error explain(const rdma_cm_event& event) const;

  Adapter& adapter_;
  Manager& manager_;
  Owner& owner_;
  std::uint8_t port_;
  unsigned remote_access_;
  std::uint8_t reads_served_;  // At once, by this end and by the other.
  std::uint8_t reads_issued_;
  std::variant<Route, Request> purpose_;
  queue_pair::Card card_;
  Manager::Id id_;
  Owned<ibv_qp> pair_;
  std::optional<engine::Timer> dial_timer_;  // While it dials.
  base::Duration resolving_time_{};
  bool stuck_ = false;  // iWARP's manager cannot take a request back.
};

// The card in a request's or an acceptance's private data, if that is long enough.
std::optional<queue_pair::Card> card_in(const rdma_conn_param& parameters) noexcept;

// The most that a rejection's private data holds on every fabric. It is a reason, as text.
inline constexpr std::size_t longest_rejection = 148;

}  // namespace headway::transport::verbs
