#include "domain.hpp"

#include <pthread.h>

#include <array>
#include <set>

#include "address_vector.hpp"

#include "completion_queue.hpp"
#include "counter.hpp"
#include "endpoint.hpp"
#include "hints.hpp"
#include "info.hpp"
#include "memory_region.hpp"
#include "tables.hpp"

namespace headway::libfabric {
namespace {

struct OpenDomains {
  std::mutex mutex;
  std::set<Domain*> all;
};

// Never destroyed, since libfabric cleans up after static destructors have run. A forked child
// starts afresh: the lock may have been held, and the domains are its parent's.
OpenDomains& open_domains() {
  alignas(OpenDomains) static std::array<std::byte, sizeof(OpenDomains)> storage;
  static OpenDomains& domains = *[] {
    pthread_atfork(nullptr, nullptr, [] { new (storage.data()) OpenDomains; });
    return new (storage.data()) OpenDomains;
  }();
  return domains;
}

}  // namespace

Domain::Domain(Fabric& fabric, const fi_info& info, void* context)
    : Object(std::type_identity<Domain>{}, FI_CLASS_DOMAIN, context),
      fabric_(fabric),
      caps_(granted_caps(info.caps)),
      address_type_(info.domain_attr != nullptr ? info.domain_attr->av_type : FI_AV_UNSPEC) {
  static constinit fi_ops_domain table{.size = sizeof table,
                                       .av_open = slot<&Domain::open<AddressVector, fi_av_attr>>,
                                       .cq_open = slot<&Domain::open<CompletionQueue, fi_cq_attr>>,
                                       .endpoint = slot<&Domain::open<Endpoint, fi_info>>,
                                       .scalable_ep = unsupported,
                                       .cntr_open = slot<&Domain::open<Counter, fi_cntr_attr>>,
                                       .poll_open = unsupported,
                                       .stx_ctx = unsupported,
                                       .srx_ctx = slot<&Domain::open_shared_receiver>,
                                       .query_atomic = slot<query_atomic>,
                                       .query_collective = unsupported,
                                       .endpoint2 = slot<&Domain::open_endpoint_with>};
  ops = &table;
  mr = &registration_table();

  if (report_.wanted()) worker_.on_peer_arrived([this](Peer peer) { report_.on_arrived(peer); });
  worker_.on_peer_lost([this](Peer peer, const Error& cause) { on_peer_lost(peer, cause); });
  OpenDomains& domains = open_domains();
  const std::scoped_lock lock(domains.mutex);
  domains.all.insert(this);
}

Domain::~Domain() {
  {
    const std::scoped_lock lock(open_domains().mutex);
    open_domains().all.erase(this);
  }
  stop();
}

void Domain::stop_all() noexcept {
  const std::scoped_lock lock(open_domains().mutex);
  for (Domain* const domain : std::exchange(open_domains().all, {})) domain->stop();
}

void Domain::stop() noexcept {
  if (std::exchange(stopped_, true)) return;
  {
    const std::scoped_lock lock(servers_mutex_);
    name_servers_.clear();
  }
  // At exit there may be operations yet, whose buffers are no longer safe to use.
  router_.queue().cancel_selected({.label_mask = Label::injected_bit});
  worker_.close().wait();
  report_.write();
  // Its callbacks use the router, and its threads end with it.
  const Worker last_use = std::move(worker_);
}

void Domain::on_peer_lost(Peer peer, const Error& cause) {
  if (report_.wanted()) report_.on_lost(peer);
  if (cause.code() != Errc::peer_closed) log(FI_LOG_WARN, cause.what());
  if (cause.code() != Errc::device_failed) return;
  const std::scoped_lock lock(events_mutex_);
  if (events_) events_->add_error(fid, code_of(cause.code()), cause.what());
}

int Domain::bind(struct fid* other, std::uint64_t flags) {
  auto& queue = bound_object<EventQueue>(other, FI_CLASS_EQ);
  allow_flags(flags, FI_REG_MR);
  const std::scoped_lock lock(events_mutex_);
  if (events_) refuse(FI_EINVAL, "the domain has an event queue already");
  events_ = Use(queue);
  announces_regions_ = (flags & FI_REG_MR) != 0;
  return 0;
}

void Domain::note_registered(fid_mr& region) {
  const std::scoped_lock lock(events_mutex_);
  const fi_eq_entry entry{.fid = &region.fid, .context = region.fid.context};
  if (announces_regions_) events_->add(FI_MR_COMPLETE, std::as_bytes(std::span(&entry, 1)));
}

void Domain::serve_name(EndpointId id, const std::string& place, const Address& name) {
  const std::scoped_lock lock(servers_mutex_);
  name_servers_.try_emplace(id, place, name);
}

void Domain::stop_serving(EndpointId id) noexcept {
  const std::scoped_lock lock(servers_mutex_);
  name_servers_.erase(id);
}

int Domain::open_endpoint_with(fi_info* info, fid_ep** result, std::uint64_t flags, void* context) {
  allow_flags(flags, 0);
  return open<Endpoint>(info, result, context);
}

int Domain::open_shared_receiver(fi_rx_attr* attributes, fid_ep** result, void* context) {
  const fi_rx_attr asked = attributes != nullptr ? *attributes : fi_rx_attr{};
  check_hints(asked, FI_EINVAL);
  return open_object<SharedReceiver>(result, *this, asked, context);
}

}  // namespace headway::libfabric
