#include "transport/verbs/library.hpp"

#include <mutex>
#include <span>

#include "os/handle.hpp"
#include "os/process.hpp"

namespace headway::transport::verbs {
namespace {

// Unloading and loading take turns, or a load could keep alive the librdmacm whose devices are
// about to be closed.
struct Loaded {
  std::mutex mutex;
  std::optional<os::DynamicLibrary> parked;
  std::unique_ptr<Library> library;
  std::size_t users = 0;
};

}  // namespace

std::shared_ptr<Library> Library::load() {
  auto& loaded = os::per_process<Loaded>();
  {
    const std::scoped_lock lock(loaded.mutex);
    if (!loaded.library) loaded.library = std::make_unique<Library>(loaded.parked);
    ++loaded.users;
  }
  return {loaded.library.get(), [&loaded, depth = os::fork_depth()](Library*) {
            if (depth != os::fork_depth()) return;
            const std::scoped_lock lock(loaded.mutex);
            if (--loaded.users == 0) loaded.library.reset();
          }};
}

Library::Library(std::optional<os::DynamicLibrary>& parked) : parked_(parked) {
  resolve_verbs();
  resolve_manager();
  parked_.reset();
}

// Neither library frees its tables when it is unloaded, so that is done only where it is needed.
Library::~Library() {
  verbs_.leave_loaded();
  if (held_by_manager_.empty()) {
    parked_ = std::move(manager_);
    return;
  }
  const auto no_fork = os::hold_off_fork();
  track_devices();
  if (!manager_.unload()) return;  // The program uses it too.
  for (ibv_context* const orphan : held_by_manager_) ibv.close_device(orphan);
}

void Library::track_if_software(ibv_context& managers) noexcept {
  ibv_device_attr device{};
  if (ibv.query_device(&managers, &device) != 0) return;
  const auto no_fork = os::hold_off_fork();
  if (device.vendor_id == rxe_vendor || device.vendor_id == siw_vendor) track_devices();
}

void Library::forget_removed_devices() noexcept {
  const auto no_fork = os::hold_off_fork();
  if (!held_by_manager_.empty()) track_devices();
}

void Library::track_devices() noexcept {
  int count = 0;
  ibv_context** const contexts = rdma.get_devices(&count);
  if (contexts == nullptr) return;  // With no device left, it closes nothing.
  held_by_manager_.clear();
  try {
    const std::span listed(contexts, static_cast<std::size_t>(count));
    held_by_manager_.assign(listed.begin(), listed.end());
  } catch (const std::bad_alloc&) {
    // They stay open.
  }
  rdma.free_devices(contexts);
}

void Library::resolve_verbs() {
  const auto require = [this](auto& entry, const char* symbol) {
    verbs_.require(entry, symbol, "IBVERBS_1.1");
  };
  require(ibv.get_device_list, "ibv_get_device_list");
  require(ibv.free_device_list, "ibv_free_device_list");
  require(ibv.get_device_name, "ibv_get_device_name");
  require(ibv.open_device, "ibv_open_device");
  require(ibv.close_device, "ibv_close_device");
  require(ibv.query_device, "ibv_query_device");
  require(ibv.query_port, "ibv_query_port");
  require(ibv.alloc_pd, "ibv_alloc_pd");
  require(ibv.dealloc_pd, "ibv_dealloc_pd");
  require(ibv.reg_mr, "ibv_reg_mr");
  require(ibv.dereg_mr, "ibv_dereg_mr");
  require(ibv.create_cq, "ibv_create_cq");
  require(ibv.resize_cq, "ibv_resize_cq");
  require(ibv.destroy_cq, "ibv_destroy_cq");
  require(ibv.get_cq_event, "ibv_get_cq_event");
  require(ibv.ack_cq_events, "ibv_ack_cq_events");
  require(ibv.create_srq, "ibv_create_srq");
  require(ibv.destroy_srq, "ibv_destroy_srq");
  require(ibv.create_qp, "ibv_create_qp");
  require(ibv.modify_qp, "ibv_modify_qp");
  require(ibv.destroy_qp, "ibv_destroy_qp");
  require(ibv.get_async_event, "ibv_get_async_event");
  require(ibv.ack_async_event, "ibv_ack_async_event");
  require(ibv.event_type_str, "ibv_event_type_str");
  require(ibv.wc_status_str, "ibv_wc_status_str");
  require(ibv.fork_init, "ibv_fork_init");
  verbs_.require(ibv.create_comp_channel, "ibv_create_comp_channel", "IBVERBS_1.0");
  verbs_.require(ibv.destroy_comp_channel, "ibv_destroy_comp_channel", "IBVERBS_1.0");
  verbs_.find(ibv.reg_mr_iova2, "ibv_reg_mr_iova2", "IBVERBS_1.8");
  verbs_.find(ibv.is_fork_initialized, "ibv_is_fork_initialized", "IBVERBS_1.13");
}

void Library::resolve_manager() {
  const auto require = [this](auto& entry, const char* symbol) {
    manager_.require(entry, symbol, "RDMACM_1.0");
  };
  require(rdma.get_devices, "rdma_get_devices");
  require(rdma.free_devices, "rdma_free_devices");
  require(rdma.create_event_channel, "rdma_create_event_channel");
  require(rdma.destroy_event_channel, "rdma_destroy_event_channel");
  require(rdma.get_cm_event, "rdma_get_cm_event");
  require(rdma.ack_cm_event, "rdma_ack_cm_event");
  require(rdma.event_str, "rdma_event_str");
  require(rdma.create_id, "rdma_create_id");
  require(rdma.destroy_id, "rdma_destroy_id");
  require(rdma.bind_addr, "rdma_bind_addr");
  require(rdma.listen, "rdma_listen");
  require(rdma.resolve_addr, "rdma_resolve_addr");
  require(rdma.resolve_route, "rdma_resolve_route");
  require(rdma.connect, "rdma_connect");
  require(rdma.accept, "rdma_accept");
  require(rdma.reject, "rdma_reject");
  require(rdma.notify, "rdma_notify");
  require(rdma.disconnect, "rdma_disconnect");
  manager_.require(rdma.init_qp_attr, "rdma_init_qp_attr", "RDMACM_1.2");
  manager_.require(rdma.establish, "rdma_establish", "RDMACM_1.2");
}

}  // namespace headway::transport::verbs
