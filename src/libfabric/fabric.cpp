#include "fabric.hpp"

#include "completion_queue.hpp"
#include "counter.hpp"
#include "domain.hpp"
#include "event_queue.hpp"
#include "hints.hpp"

namespace headway::libfabric {
namespace {

bool may_sleep_on(fid* object) {
  switch (required(object).fclass) {
    case FI_CLASS_CQ: return bound_object<CompletionQueue>(object, FI_CLASS_CQ).may_sleep();
    case FI_CLASS_CNTR: return bound_object<Counter>(object, FI_CLASS_CNTR).may_sleep();
    default: return bound_object<EventQueue>(object, FI_CLASS_EQ).may_sleep();
  }
}

}  // namespace

Fabric::Fabric(const fi_fabric_attr& attributes, void* context)
    : Object(std::type_identity<Fabric>{}, FI_CLASS_FABRIC, context) {
  static constinit fi_ops_fabric table{.size = sizeof table,
                                       .domain = slot<&Fabric::open_domain>,
                                       .passive_ep = unsupported,
                                       .eq_open = slot<&Fabric::open_event_queue>,
                                       .wait_open = unsupported,
                                       .trywait = slot<&Fabric::try_wait>,
                                       .domain2 = slot<&Fabric::open_domain_with>};
  check_hints(attributes, FI_ENODATA);
  ops = &table;
  api_version = attributes.api_version;
}

int Fabric::open_domain(fi_info* info, fid_domain** result, void* context) {
  check_hints(required(info), FI_EINVAL);
  return open_object<Domain>(result, *this, *info, context);
}

int Fabric::open_domain_with(fi_info* info, fid_domain** result, std::uint64_t flags,
                             void* context) {
  allow_flags(flags, 0);
  return open_domain(info, result, context);
}

int Fabric::open_event_queue(fi_eq_attr* attributes, fid_eq** result, void* context) {
  return open_object<EventQueue>(result, *this, required(attributes), context);
}

int Fabric::try_wait(struct fid** objects, int count) {
  for (int index = 0; index < count; ++index) {
    if (!may_sleep_on((&required(objects))[index])) return -FI_EAGAIN;
  }
  return 0;
}

}  // namespace headway::libfabric
