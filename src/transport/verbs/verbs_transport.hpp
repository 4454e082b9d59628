#pragma once

#include <map>
#include <optional>

#include "engine/watch.hpp"
#include "os/poller.hpp"
#include "transport/queue_pair/hub.hpp"
#include "transport/verbs/adapter.hpp"
#include "transport/verbs/ports.hpp"

namespace headway::transport::verbs {

class ListeningLink;

// Finds one worker's devices, and opens each when a connection first needs it. Without any, it
// holds nothing of either library.
class VerbsTransport final : public queue_pair::Hub,
                             private Ports::Observer,
                             private Adapter::Observer {
 public:
  // Throws Error with the reason.
  explicit VerbsTransport(const Surroundings& surroundings);
  ~VerbsTransport() override { close_domains(); }

  [[nodiscard]] std::unique_ptr<Link> make_link(Role role) override;
  [[nodiscard]] Traits traits() const noexcept override;
  void notified() noexcept override;

  // For links. Throws Error.
  [[nodiscard]] queue_pair::Domain& domain_for(const Port& port);
  // While a domain is open.
  [[nodiscard]] Manager& manager() noexcept { return ports_->manager(); }
  [[nodiscard]] std::map<queue_pair::Cookie, ListeningLink*>& invited() noexcept {
    return invited_;
  }

 private:
  void on_request(const Port& port, const rdma_cm_event& request) noexcept override;
  void on_removal(const std::string& device) noexcept override;
  void on_port_down(const std::string& device) noexcept override;
  void on_failure(const std::string& device, const Error& cause) noexcept override;

  [[nodiscard]] std::vector<Port> usable_ports();
  bool poll_manager() noexcept override;
  void close_ports() noexcept;

  os::Poller notices_;  // The adapters' completion channels, and the manager's.
  std::optional<Ports> ports_;
  std::optional<engine::Watch> manager_watch_;
  std::map<queue_pair::Cookie, ListeningLink*> invited_;
};

}  // namespace headway::transport::verbs
