// Listing, opening, querying and closing devices.
#include "verbs/strict/hooks.hpp"
#include "verbs/strict/state.hpp"

#include <algorithm>
#include <array>

namespace headway::test::strict {
namespace {

std::array<ibv_device*, 1> empty_list{};

ibv_device** get_device_list(int* length) {
  if (injected_error("ibv_get_device_list") != 0) return nullptr;
  const Registry registry;
  if (registry.controls.machine.no_devices) {
    if (length != nullptr) *length = 0;
    return empty_list.data();
  }
  ibv_device** const list = real<get_device_list>(length);
  for (ibv_device** entry = list; entry != nullptr && *entry != nullptr; ++entry) {
    if (!registry.machine_of(**entry).no_reliable_connections) continue;
    // This is how EFA looks.
    registry.controls.disguised.emplace(*entry, (*entry)->transport_type);
    (*entry)->transport_type = IBV_TRANSPORT_UNSPECIFIED;
  }
  return list;
}

void free_device_list(ibv_device** list) {
  if (list != empty_list.data()) real<free_device_list>(list);
}

Machine machine_of(ibv_context* context) {
  const Device* const device = device_of(context);
  return device != nullptr ? device->machine : Registry().machine_of(*context->device);
}

int query_device(ibv_context* context, ibv_device_attr* limits);

int query_altered_device(ibv_context* context, ibv_device_attr* limits) {
  if (const int error = real<query_device>(context, limits)) return error;
  const Machine machine = machine_of(context);
  if (machine.no_shared_queues) limits->max_srq = limits->max_srq_wr = limits->max_srq_sge = 0;
  limits->max_cqe = machine.max_cqe.value_or(limits->max_cqe);
  limits->max_qp_rd_atom = machine.max_read_depth.value_or(limits->max_qp_rd_atom);
  limits->max_qp_init_rd_atom = machine.max_read_depth.value_or(limits->max_qp_init_rd_atom);
  return 0;
}

int query_device(ibv_context* context, ibv_device_attr* limits) {
  if (const int error = injected_error("ibv_query_device", context)) return error;
  return query_altered_device(context, limits);
}

int query_port(ibv_context* context, std::uint8_t number, ibv_port_attr* port) {
  if (const int error = injected_error("ibv_query_port", context)) return error;
  if (const int error = real<query_port>(context, number, port)) return error;
  const Machine machine = machine_of(context);
  if (machine.port_down) port->state = IBV_PORT_DOWN;
  port->max_msg_sz = machine.max_message.value_or(port->max_msg_sz);
  return 0;
}

ibv_context* open_device(ibv_device* listed) {
  ibv_context unopened{};
  unopened.device = listed;
  if (injected_error("ibv_open_device", &unopened) != 0) return nullptr;
  const Machine machine = Registry().machine_of(*listed);
  if (machine.no_permission) {
    errno = EACCES;
    return nullptr;
  }
  ibv_context* const context = real<open_device>(listed);
  if (context == nullptr) return nullptr;

  auto device = std::make_unique<Device>(*context, machine);
  patch(*device);
  device->limits = limits_of(context);
  ibv_port_attr port{};
  real<query_port>(context, std::uint8_t{1}, &port);
  device->max_message = machine.max_message.value_or(port.max_msg_sz);
  Registry().objects.devices.push_back(std::move(device));
  return context;
}

int close_device(ibv_context* context) {
  if (Device* const device = device_of(context)) {
    const Registry registry;
    Live left;
    device->add_objects_to(left);
    require(left == Live{}, device->name, " is closed with objects left: ", left.to_string());
    require(
        std::ranges::count(registry.objects.device_events, context, &FetchedEvent::context) == 0,
        device->name, " is closed with an event that was never acknowledged");
    context->ops = device->real_ops;
    std::erase_if(registry.objects.devices, [&](const auto& open) { return open.get() == device; });
  }
  return real<close_device>(context);
}

int fork_init() {
  if (const int error = injected_error("ibv_fork_init")) return error;
  const Registry registry;
  Registry::Controls& controls = registry.controls;
  if (!controls.machine.needs_fork_init) return real<fork_init>();
  if (counts().registrations == controls.earlier_registrations) controls.fork_init_called = true;
  return controls.fork_init_called ? 0 : EINVAL;
}

ibv_fork_status is_fork_initialized() {
  const Registry registry;
  if (!registry.controls.machine.needs_fork_init) return real<is_fork_initialized>();
  return registry.controls.fork_init_called ? IBV_FORK_ENABLED : IBV_FORK_DISABLED;
}

}  // namespace

ibv_device_attr limits_of(ibv_context* context) {
  ibv_device_attr limits{};
  query_altered_device(context, &limits);
  return limits;
}

std::span<const Hook> device_hooks() {
  static constexpr std::array hooks{hook<get_device_list>("ibv_get_device_list"),
                                    hook<free_device_list>("ibv_free_device_list"),
                                    hook<open_device>("ibv_open_device"),
                                    hook<close_device>("ibv_close_device"),
                                    hook<query_device>("ibv_query_device"),
                                    hook<query_port>("ibv_query_port"),
                                    hook<fork_init>("ibv_fork_init"),
                                    hook<is_fork_initialized>("ibv_is_fork_initialized")};
  return hooks;
}

}  // namespace headway::test::strict
