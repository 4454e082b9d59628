// Protection domains and registrations.
#include "verbs/strict/hooks.hpp"
#include "verbs/strict/state.hpp"

#include <array>

namespace headway::test::strict {
namespace {

constexpr unsigned remote_changes = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;

ibv_pd* alloc_pd(ibv_context* context) {
  if (injected_error("ibv_alloc_pd", context) != 0) return nullptr;
  ibv_pd* const domain = real<alloc_pd>(context);
  if (Device* const device = device_of(context); device != nullptr && domain != nullptr) {
    const std::scoped_lock lock(device->mutex);
    device->domains.insert(domain);
  }
  return domain;
}

int dealloc_pd(ibv_pd* domain) {
  if (Device* const device = device_of(domain->context)) {
    const std::scoped_lock lock(device->mutex);
    constexpr const char* early = "a protection domain is destroyed before its ";
    for (const auto& [key, region] : device->regions) {
      require(region.domain != domain, early, "registrations");
    }
    for (const auto& [number, pair] : device->queue_pairs) {
      require(pair.real->pd != domain, early, "queue pairs");
    }
    for (const auto& [shared, queue] : device->shared_queues) {
      require(shared->pd != domain, early, "shared receive queues");
    }
    device->domains.erase(domain);
  }
  return real<dealloc_pd>(domain);
}

template <class Register>
ibv_mr* checked_registration(ibv_pd* domain, const Registration& wanted, Register make) {
  require(wanted.size > 0, "an empty range is registered");
  require((wanted.access & remote_changes) == 0 || (wanted.access & IBV_ACCESS_LOCAL_WRITE) != 0,
          "a registration has remote write without local write");
  if (injected_error("ibv_reg_mr", domain->context) != 0) return nullptr;
  ibv_mr* const region = make();
  Device* const device = device_of(domain->context);
  if (device == nullptr || region == nullptr) return region;
  count(totals.registrations);
  if ((wanted.access & (remote_changes | IBV_ACCESS_REMOTE_READ)) != 0) {
    count(totals.remote_registrations);
  }
  const std::scoped_lock lock(device->mutex);
  device->regions[region->lkey] = {wanted, domain};
  return region;
}

ibv_mr* reg_mr(ibv_pd* domain, void* address, std::size_t size, int access) {
  const Registration wanted{static_cast<std::byte*>(address), size,
                            reinterpret_cast<std::uintptr_t>(address),
                            static_cast<unsigned>(access)};
  return checked_registration(domain, wanted,
                              [&] { return real<reg_mr>(domain, address, size, access); });
}

ibv_mr* reg_mr_iova2(ibv_pd* domain, void* address, std::size_t size, std::uint64_t iova,
                     unsigned access) {
  return checked_registration(domain, {static_cast<std::byte*>(address), size, iova, access}, [&] {
    return real<reg_mr_iova2>(domain, address, size, iova, access);
  });
}

int dereg_mr(ibv_mr* region) {
  if (Device* const device = device_of(region->context)) {
    const std::scoped_lock lock(device->mutex);
    require(device->regions.erase(region->lkey) == 1, "a registration is destroyed twice");
  }
  return real<dereg_mr>(region);
}

}  // namespace

std::span<const Hook> memory_hooks() {
  static constexpr std::array hooks{hook<alloc_pd>("ibv_alloc_pd"),
                                    hook<dealloc_pd>("ibv_dealloc_pd"), hook<reg_mr>("ibv_reg_mr"),
                                    hook<reg_mr_iova2>("ibv_reg_mr_iova2"),
                                    hook<dereg_mr>("ibv_dereg_mr")};
  return hooks;
}

}  // namespace headway::test::strict
