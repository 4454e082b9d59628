#pragma once

#include <headway/worker.hpp>

#include <rdma/fi_domain.h>

#include <map>
#include <mutex>
#include <string>

#include "event_queue.hpp"
#include "fabric.hpp"
#include "report.hpp"
#include "router.hpp"

namespace headway::libfabric {

// One worker, which the domain's endpoints share.
class Domain final : public Object<fid_domain> {
 public:
  Domain(Fabric& fabric, const fi_info& info, void* context);
  ~Domain();

  // For when the provider is unloaded: closes the workers of the domains that are still open.
  static void stop_all() noexcept;

  [[nodiscard]] Fabric& fabric() const noexcept { return *fabric_; }
  [[nodiscard]] Worker& worker() noexcept { return worker_; }
  [[nodiscard]] Router& router() noexcept { return router_; }
  [[nodiscard]] std::uint64_t caps() const noexcept { return caps_; }
  [[nodiscard]] fi_av_type address_type() const noexcept { return address_type_; }
  void note_registered(fid_mr& region);
  // An endpoint's name server is kept here, so that `stop_all` ends it too.
  void serve_name(EndpointId id, const std::string& place, const Address& name);
  void stop_serving(EndpointId id) noexcept;

  int bind(struct fid* other, std::uint64_t flags);
  [[nodiscard]] std::string describe() const { return worker_.statistics().to_string(); }

 private:
  template <class Made, class Attributes>
  int open(Attributes* attributes, typename Made::Handle** result, void* context) {
    return open_object<Made>(result, *this, required(attributes), context);
  }
  int open_endpoint_with(fi_info* info, fid_ep** result, std::uint64_t flags, void* context);
  int open_shared_receiver(fi_rx_attr* attributes, fid_ep** result, void* context);
  void on_peer_lost(Peer peer, const Error& cause);
  void stop() noexcept;

  Use<Fabric> fabric_;
  std::uint64_t caps_;
  fi_av_type address_type_;

  bool stopped_ = false;
  std::mutex events_mutex_;  // For the next two.
  Use<EventQueue> events_;
  bool announces_regions_ = false;
  std::mutex servers_mutex_;
  std::map<EndpointId, NameServer> name_servers_;
  Report report_;
  Worker worker_{offer::worker_settings()};
  Router router_{worker_};
};

}  // namespace headway::libfabric
