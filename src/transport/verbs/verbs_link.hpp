#pragma once

#include <optional>
#include <string>
#include <vector>

#include "transport/queue_pair/link.hpp"
#include "transport/verbs/routes.hpp"

namespace headway::transport::verbs {

class VerbsTransport;

// The end of a link that says where it listens, and takes the requests that bring its cookie.
class ListeningLink final : public queue_pair::QueuePairLink {
 public:
  ListeningLink(VerbsTransport& transport, Invitation invitation);
  ~ListeningLink() override;

  [[nodiscard]] Greeting greeting() const override { return {invitation_.encode(), {}}; }
  void join(os::Socket channel, base::Bytes greeting, std::span<const os::Handle> handles) override;
  [[nodiscard]] std::string device_name() const override { return port_name_; }
  [[nodiscard]] queue_pair::Connector* dialer() noexcept override { return nullptr; }

  // Takes `id`, or throws Error.
  void on_request(const Port& port, Manager::Id& id, const rdma_conn_param& parameters,
                  const queue_pair::Card& card);

 private:
  // The dialer knows, and tries again or gives up.
  void on_attempt(const std::optional<Error>& /*failure*/) noexcept override {}

  VerbsTransport& transport_;
  Invitation invitation_;
  std::string port_name_;
};

// The end that tries the routes to the other.
class DialingLink final : public queue_pair::QueuePairLink, private queue_pair::Connector {
 public:
  DialingLink(VerbsTransport& transport, std::vector<Port> ports);

  [[nodiscard]] Greeting greeting() const override { return {}; }
  void join(os::Socket channel, base::Bytes greeting, std::span<const os::Handle> handles) override;
  [[nodiscard]] bool establish(base::Time deadline, const Established& done) override;
  [[nodiscard]] std::string device_name() const override { return routes_.front().from.name(); }
  [[nodiscard]] queue_pair::Connector* dialer() noexcept override { return this; }

 private:
  [[nodiscard]] std::unique_ptr<queue_pair::QueuePair> make_pair(
      const queue_pair::Shape& shape, queue_pair::QueuePair::Owner& owner) override;
  void on_attempt(const std::optional<Error>& failure) noexcept override;
  [[nodiscard]] base::Duration usual_limit() const noexcept;
  void go_on() noexcept;
  void try_routes();
  void pass_over(const Error& cause);

  VerbsTransport& transport_;
  std::vector<Port> ports_;
  std::vector<Route> routes_;  // The first is being tried, or was taken.
  queue_pair::Domain* domain_in_use_ = nullptr;
  std::vector<std::string> failures_;
  std::size_t unanswered_ = 0;
  base::Duration attempt_limit_{};
  std::optional<Error> outcome_;
  Established done_;
  std::optional<engine::Timer> go_on_;  // Until it is done.
};

}  // namespace headway::transport::verbs
