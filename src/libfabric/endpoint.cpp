#include "endpoint.hpp"

#include <algorithm>
#include <cstring>

#include "hints.hpp"
#include "info.hpp"
#include "tables.hpp"

namespace headway::libfabric {
namespace {

const fi_rx_attr* checked_receive_attributes(const fi_info& info) {
  check_hints(info, FI_EINVAL);
  return info.rx_attr;
}

// Port 0 names only a host.
std::optional<std::string> service_in(const fi_info& info) {
  if (info.src_addr == nullptr) return std::nullopt;
  std::optional<std::string> place = place_of(raw_address(info.src_addr));
  return place->ends_with(":0") ? std::nullopt : place;
}

int get_name(fid* handle, void* buffer, std::size_t* size) {
  if (handle->fclass != FI_CLASS_EP) return -FI_ENOSYS;
  return object_of<Endpoint>(handle).get_name(buffer, size);
}

}  // namespace

Endpoint::Endpoint(Domain& domain, const fi_info& info, void* context)
    : Receiver(std::type_identity<Endpoint>{}, FI_CLASS_EP, domain,
               checked_receive_attributes(info), granted_caps(info.caps), context),
      transmit_flags_(info.tx_attr != nullptr ? info.tx_attr->op_flags : 0),
      caps_(granted_caps(info.caps)),
      fences_(info.tx_attr != nullptr && (info.tx_attr->msg_order & offer::fenced_order) != 0),
      wants_shared_(info.ep_attr != nullptr && info.ep_attr->rx_ctx_cnt == FI_SHARED_CONTEXT),
      place_(service_in(info)) {
  bindings_.receiver = id();
  bindings_.gives_sources = (caps_ & FI_SOURCE) != 0;
}

Endpoint::~Endpoint() {
  domain().stop_serving(id());
  const std::scoped_lock held(router().lock());
  retire();
  if (shared_) shared_->leave(bindings_);
}

template <class Bound>
Bound& Endpoint::sibling(struct fid* other, std::size_t fid_class) const {
  auto& bound = bound_object<Bound>(other, fid_class);
  if (&bound.domain() != &domain()) refuse(FI_EDOMAIN, "the object is of another domain");
  return bound;
}

int Endpoint::bind(struct fid* other, std::uint64_t flags) {
  const std::scoped_lock held(router().lock());
  if (enabled()) refuse(FI_EOPBADSTATE, "the endpoint is enabled already");
  const auto once = [flags]<class Bound>(Use<Bound>& use, Bound& bound) {
    allow_flags(flags, 0);
    if (use) refuse(FI_EINVAL, "the endpoint has such an object already");
    use = Use(bound);
  };
  switch (other->fclass) {
    case FI_CLASS_CQ: bind_queue(sibling<CompletionQueue>(other, FI_CLASS_CQ), flags); break;
    case FI_CLASS_CNTR: bind_counter(sibling<Counter>(other, FI_CLASS_CNTR), flags); break;
    case FI_CLASS_EQ: once(events_, bound_object<EventQueue>(other, FI_CLASS_EQ)); break;
    case FI_CLASS_SRX_CTX:
      if (named_)
        refuse(FI_EOPBADSTATE, "a shared receive context would change the name that was given out");
      once(shared_, sibling<SharedReceiver>(other, FI_CLASS_SRX_CTX));
      bindings_.receiver = shared_->id();
      break;
    default: once(bindings_.addresses, sibling<AddressVector>(other, FI_CLASS_AV));
  }
  return 0;
}

void Endpoint::bind_queue(CompletionQueue& queue, std::uint64_t flags) {
  allow_flags(flags, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION);
  const bool transmits = (flags & FI_TRANSMIT) != 0;
  const bool receives = (flags & FI_RECV) != 0;
  if (!transmits && !receives) refuse(FI_EBADFLAGS, "bind a queue with FI_TRANSMIT or FI_RECV");
  if ((transmits && bindings_.transmit.queue) || (receives && bindings_.receive.queue)) {
    refuse(FI_EINVAL, "the endpoint has a completion queue for that direction already");
  }
  const bool selective = (flags & FI_SELECTIVE_COMPLETION) != 0;
  if (transmits) bindings_.transmit = {Use(queue), selective};
  if (receives) bindings_.receive = {Use(queue), selective};
}

void Endpoint::bind_counter(Counter& counter, std::uint64_t flags) {
  allow_flags(flags, FI_SEND | FI_RECV | FI_READ | FI_WRITE);
  const auto for_each_counted = [&](auto visit) {
    for (std::size_t index = 0; index < kind_count; ++index) {
      const auto kind = static_cast<Kind>(index);
      if ((flags_of(kind) & flags) != 0 && kind != Kind::peek) visit(bindings_.counters[index]);
    }
  };
  for_each_counted([](const Use<Counter>& use) {
    if (use) refuse(FI_EINVAL, "the endpoint has a counter for those operations already");
  });
  for_each_counted([&](Use<Counter>& use) { use = Use(counter); });
}

// A direction needs somewhere for its results to go: a queue, or else a counter.
void Endpoint::enable() {
  const std::scoped_lock held(router().lock());
  if (enabled()) return;
  if (!bindings_.addresses) refuse(FI_ENOAV, "the endpoint has no address vector");
  const auto counts = [this](Kind kind) { return bindings_.counter(kind) != nullptr; };
  if ((caps_ & (FI_SEND | FI_READ | FI_WRITE)) != 0 && !bindings_.transmit.queue &&
      std::ranges::none_of(std::array{Kind::send, Kind::read, Kind::write}, counts)) {
    refuse(FI_ENOCQ, "the endpoint has no completion queue for transmits");
  }
  if ((caps_ & FI_RECV) != 0 && !bindings_.receive.queue && !counts(Kind::receive)) {
    refuse(FI_ENOCQ, "the endpoint has no completion queue for receives");
  }
  if (wants_shared_ && !shared_) {
    refuse(FI_EOPBADSTATE, "the endpoint asked for a shared receive context, and has none");
  }
  const Address own = name();  // This opens the worker's port.
  if (place_) domain().serve_name(id(), *place_, own);
  if (shared_) shared_->join(bindings_);
  direct_by(*bindings_.addresses);
  router().set_bindings(id(), &bindings_);
  allow(shared_ ? caps_ & ~FI_RECV : caps_);
}

int Endpoint::control(int command, void* argument) {
  if (command == FI_ENABLE) {
    enable();
    return 0;
  }
  auto* const flags = static_cast<std::uint64_t*>(argument);
  if ((command != FI_GETOPSFLAG && command != FI_SETOPSFLAG) ||
      (required(flags) & (FI_TRANSMIT | FI_RECV)) != FI_TRANSMIT) {
    return Receiver::control(command, argument);
  }
  if (command == FI_GETOPSFLAG) {
    *flags = transmit_flags_;
  } else {
    allow_flags(*flags, offer::transmit_flags | FI_TRANSMIT);
    transmit_flags_ = *flags & ~FI_TRANSMIT;
  }
  return 0;
}

Address Endpoint::name() const {
  return Extension{id(), bindings_.receiver}.added_to(domain().worker().address());
}

int Endpoint::get_name(void* buffer, std::size_t* size) {
  const std::size_t room = std::min(std::exchange(required(size), Address::size), Address::size);
  const std::scoped_lock held(router().lock());
  if (wants_shared_ && !shared_) {
    refuse(FI_EOPBADSTATE, "the endpoint has no name until its shared receive context is bound");
  }
  if (buffer == nullptr) return -FI_ETOOSMALL;
  std::memcpy(buffer, name().bytes().data(), room);
  named_ = true;
  return room < Address::size ? -FI_ETOOSMALL : 0;
}

fi_ops_cm& connection_table() noexcept {
  static constinit fi_ops_cm table{.size = sizeof table,
                                   .setname = unsupported,
                                   .getname = slot<get_name>,
                                   .getpeer = unsupported,
                                   .connect = unsupported,
                                   .listen = unsupported,
                                   .accept = unsupported,
                                   .reject = unsupported,
                                   .shutdown = unsupported,
                                   .join = unsupported};
  return table;
}

fi_ops_collective& collective_table() noexcept {
  static constinit fi_ops_collective table{.size = sizeof table,
                                           .barrier = unsupported,
                                           .broadcast = unsupported,
                                           .alltoall = unsupported,
                                           .allreduce = unsupported,
                                           .allgather = unsupported,
                                           .reduce_scatter = unsupported,
                                           .reduce = unsupported,
                                           .scatter = unsupported,
                                           .gather = unsupported,
                                           .msg = unsupported,
                                           .barrier2 = unsupported};
  return table;
}

}  // namespace headway::libfabric
