#pragma once

#include <rdma/fabric.h>

#include <cstdint>
#include <memory>

namespace headway::libfabric {

struct FreeInfo {
  void operator()(fi_info* info) const noexcept { fi_freeinfo(info); }
};
using Info = std::unique_ptr<fi_info, FreeInfo>;

// The arguments of fi_getinfo that say where.
struct Whereabouts {
  const char* node;
  const char* service;
  std::uint64_t flags;
};

// The answer to fi_getinfo. Throws if there is none.
Info make_info(std::uint32_t version, const Whereabouts& where, const fi_info* hints);

// What asking for `caps` gives: for none, everything, and for no direction, each.
std::uint64_t granted_caps(std::uint64_t caps) noexcept;

}  // namespace headway::libfabric
