// Owners of libfabric's objects, and the usual ways to open them.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include "check.hpp"

namespace headway::test {

inline constexpr std::uint32_t api_version = FI_VERSION(1, 17);
inline constexpr std::uint64_t primary_caps =
    FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV;
inline constexpr std::uint64_t usual_caps = primary_caps | FI_MULTI_RECV | FI_SOURCE;
inline constexpr std::uint64_t remote_access = FI_REMOTE_READ | FI_REMOTE_WRITE;
inline constexpr std::size_t inject_size = 8192;
inline constexpr std::size_t iov_limit = 16;

using Name = std::array<std::byte, FI_NAME_MAX>;

template <class Object>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : object_(other.release()) {}
  ~Owned() { close(); }

  operator Object*() const { return object_; }
  Object* operator->() const { return object_; }
  // For the call that opens the object.
  Object** out() { return &object_; }
  Object* release() { return std::exchange(object_, nullptr); }

  void close(Where where = Where::current()) {
    if (object_ == nullptr) return;
    if constexpr (std::same_as<Object, fi_info>) {
      fi_freeinfo(release());
    } else {
      expect_eq(fi_close(&release()->fid), 0, where);
    }
  }

 private:
  Object* object_ = nullptr;
};

using Info = Owned<fi_info>;

// Hints that name the provider, and ask for nothing but `caps`.
Info hints_for(std::uint64_t caps = usual_caps);
Info query(const fi_info* hints, const char* node = nullptr, const char* service = nullptr,
           std::uint64_t flags = 0, Where where = Where::current());

// Sets a variable of the environment while it lives. No domain may be open at either end.
class Variable {
 public:
  Variable(const char* name, const char* value);
  Variable(const Variable&) = delete;
  ~Variable();

 private:
  const char* name_;
};

// Keeps ThreadSanitizer off memory that another domain of this process accesses. What orders those
// accesses is in shared memory that each domain maps for itself, so it cannot see that.
void allow_remote_access(std::span<std::byte> bytes);

// A domain, with its fabric and one address table.
struct Node {
  explicit Node(Info from = query(hints_for()));

  Owned<fid_av> open_av(fi_av_type type) const;
  Owned<fid_cq> open_cq(fi_wait_obj wait = FI_WAIT_UNSPEC,
                        fi_cq_format format = FI_CQ_FORMAT_TAGGED,
                        fi_cq_wait_cond condition = FI_CQ_COND_NONE) const;
  Owned<fid_cntr> open_counter(fi_wait_obj wait = FI_WAIT_UNSPEC) const;
  Owned<fid_eq> open_eq(fi_wait_obj wait = FI_WAIT_UNSPEC) const;
  Owned<fid_ep> open_srx() const;
  // Neither bound nor enabled.
  Owned<fid_ep> open_endpoint() const;
  Owned<fid_mr> expose(std::span<std::byte> bytes, std::uint64_t key,
                       std::uint64_t access = remote_access) const;
  fi_addr_t insert(const Name& name) const;

  Info info;
  Owned<fid_fabric> fabric;
  Owned<fid_domain> domain;
  Owned<fid_av> av;
};

// How a Port differs from the usual.
struct Shape {
  std::uint64_t caps = 0;  // Zero for those of the node.
  std::uint64_t tx_flags = 0;
  std::uint64_t rx_flags = 0;
  std::uint64_t bind_flags = 0;
  fid_cq* tx = nullptr;  // Null for a queue of the port's own.
  fid_cq* rx = nullptr;
  fid_ep* srx = nullptr;
  fid_cntr* sends = nullptr;
  fid_cntr* receives = nullptr;
  fid_cntr* reads = nullptr;
  fid_cntr* writes = nullptr;
};

// An enabled endpoint and its completion queues.
struct Port {
  explicit Port(const Node& node, const Shape& shape = {});

  operator fid_ep*() const { return ep; }
  Name name() const;

  Owned<fid_cq> own_tx;
  Owned<fid_cq> own_rx;
  fid_cq* tx;
  fid_cq* rx;
  Owned<fid_ep> ep;
};

// The descriptor of an object opened with FI_WAIT_FD.
int wait_descriptor(fid& object);
bool readable(int descriptor, int milliseconds);
int try_wait(const Node& node, fid& object);

}  // namespace headway::test
