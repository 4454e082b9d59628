#pragma once

#include <memory>

#include "base/intrusive_list.hpp"
#include "base/log.hpp"
#include "memory/device.hpp"
#include "transport/verbs/objects.hpp"

namespace headway::transport::verbs {

// Registers memory in one protection domain, which outlives it. What is still registered when it
// goes is released then, since a device must be able to close at any time.
class Registrar {
 public:
  Registrar(const Library& library, ibv_pd& domain, const ibv_device_attr& device,
            const base::Log& log);
  Registrar(const Registrar&) = delete;
  Registrar& operator=(const Registrar&) = delete;
  ~Registrar();

  // Whether a peer that still has a revoked key can do no harm with it.
  [[nodiscard]] bool can_expose() const noexcept { return chooses_addresses_ || keys_are_random_; }
  // As `memory::Device::pin`.
  [[nodiscard]] std::unique_ptr<memory::Pin> pin(const memory::Device& device,
                                                 base::MutableBytes memory,
                                                 memory::Permission permission);

 private:
  class Registration;

  const Library& library_;
  ibv_pd& domain_;
  const base::Log& log_;
  bool keys_are_random_;
  bool chooses_addresses_;
  bool children_lose_pages_;
  bool has_pinned_ = false;
  bool warned_ = false;
  base::IntrusiveList<Registration> registrations_;
};

// Must come before any queue is made.
void prepare_for_fork(const Library& library) noexcept;

}  // namespace headway::transport::verbs
