#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <memory>
#include <optional>
#include <vector>

#include "os/dynamic_library.hpp"

namespace headway::transport::verbs {

// The exports of libibverbs that are used, without their prefix. Posting and polling are inline in
// its header, and need none.
struct VerbsTable {
  decltype(&ibv_get_device_list) get_device_list;
  decltype(&ibv_free_device_list) free_device_list;
  decltype(&ibv_get_device_name) get_device_name;
  decltype(&ibv_open_device) open_device;
  decltype(&ibv_close_device) close_device;
  decltype(&ibv_query_device) query_device;
  int (*query_port)(ibv_context*, std::uint8_t, ibv_port_attr*);  // Zero the result first.
  decltype(&ibv_alloc_pd) alloc_pd;
  decltype(&ibv_dealloc_pd) dealloc_pd;
  decltype(&ibv_reg_mr) reg_mr;
  decltype(&ibv_dereg_mr) dereg_mr;
  decltype(&ibv_create_comp_channel) create_comp_channel;
  decltype(&ibv_destroy_comp_channel) destroy_comp_channel;
  decltype(&ibv_create_cq) create_cq;
  decltype(&ibv_resize_cq) resize_cq;
  decltype(&ibv_destroy_cq) destroy_cq;
  decltype(&ibv_get_cq_event) get_cq_event;
  decltype(&ibv_ack_cq_events) ack_cq_events;
  decltype(&ibv_create_srq) create_srq;
  decltype(&ibv_destroy_srq) destroy_srq;
  decltype(&ibv_create_qp) create_qp;
  decltype(&ibv_modify_qp) modify_qp;
  decltype(&ibv_destroy_qp) destroy_qp;
  decltype(&ibv_get_async_event) get_async_event;
  decltype(&ibv_ack_async_event) ack_async_event;
  decltype(&ibv_event_type_str) event_type_str;
  decltype(&ibv_wc_status_str) wc_status_str;
  decltype(&ibv_fork_init) fork_init;
  // Null in older releases.
  decltype(&ibv_reg_mr_iova2) reg_mr_iova2;
  decltype(&ibv_is_fork_initialized) is_fork_initialized;
};

// The same for librdmacm, the connection manager.
struct ManagerTable {
  decltype(&rdma_get_devices) get_devices;
  decltype(&rdma_free_devices) free_devices;
  decltype(&rdma_create_event_channel) create_event_channel;
  decltype(&rdma_destroy_event_channel) destroy_event_channel;
  decltype(&rdma_get_cm_event) get_cm_event;
  decltype(&rdma_ack_cm_event) ack_cm_event;
  decltype(&rdma_event_str) event_str;
  decltype(&rdma_create_id) create_id;
  decltype(&rdma_destroy_id) destroy_id;
  decltype(&rdma_bind_addr) bind_addr;
  decltype(&rdma_listen) listen;
  decltype(&rdma_resolve_addr) resolve_addr;
  decltype(&rdma_resolve_route) resolve_route;
  decltype(&rdma_init_qp_attr) init_qp_attr;
  decltype(&rdma_connect) connect;
  decltype(&rdma_establish) establish;
  decltype(&rdma_accept) accept;
  decltype(&rdma_reject) reject;
  decltype(&rdma_notify) notify;
  decltype(&rdma_disconnect) disconnect;
};

// The kernel's Soft-RoCE and soft-iWARP.
inline constexpr std::uint32_t rxe_vendor = 0xffffff;
inline constexpr std::uint32_t siw_vendor = 0x626d74;

// Both libraries, for as long as anyone in the process holds this. Any thread may use it.
class Library {
 public:
  // Throws Error, naming the library or the symbol that is missing.
  static std::shared_ptr<Library> load();

  // `parked` keeps librdmacm loaded from one of these to the next, where it need not be unloaded.
  explicit Library(std::optional<os::DynamicLibrary>& parked);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  // librdmacm opens each device that it meets and never closes it, and a software device cannot be
  // deleted while it is open. From the first of those on, the second of these has it close the
  // devices that have gone, and the destructor closes the rest.
  void track_if_software(ibv_context& managers) noexcept;
  void forget_removed_devices() noexcept;

  VerbsTable ibv{};
  ManagerTable rdma{};

 private:
  void track_devices() noexcept;
  void resolve_verbs();
  void resolve_manager();

  std::optional<os::DynamicLibrary>& parked_;
  os::DynamicLibrary verbs_{"libibverbs.so.1"};
  os::DynamicLibrary manager_{"librdmacm.so.1"};
  std::vector<ibv_context*> held_by_manager_;  // With fork held off, which serves as a lock.
};

}  // namespace headway::transport::verbs
