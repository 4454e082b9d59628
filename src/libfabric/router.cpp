// Ids, and waiting. routing.cpp has where each result goes.
#include "router.hpp"

#include <algorithm>

namespace headway::libfabric {

Router::~Router() { collect(); }  // For the records.

EndpointId Router::take_id() {
  const std::scoped_lock held(lock_);
  if (bindings_.size() < offer::most_endpoints) {
    bindings_.push_back(nullptr);
    return static_cast<EndpointId>(bindings_.size() - 1);
  }
  if (free_ids_.empty()) {
    refuse(FI_ENOSPC, "the domain has {} endpoints, which is the most", offer::most_endpoints);
  }
  const EndpointId id = free_ids_.front();
  for (const bool tagged : {true, false}) worker_.refuse_unmatched(mailbox_of(id, tagged), false);
  free_ids_.pop_front();
  return id;
}

void Router::give_back(EndpointId id) noexcept {
  const std::scoped_lock held(lock_);
  // What has finished is reported first.
  collect();
  bindings_[id] = nullptr;
  queue_.cancel_selected({.label = Label(Kind::none, id).word(),
                          .label_mask = Label::endpoint_bits | Label::injected_bit});
  collect();
  std::erase_if(unclaimed_,
                [id](const Entry& entry) { return Label(entry.label).endpoint() == id; });
  try {
    for (const bool tagged : {true, false}) worker_.refuse_unmatched(mailbox_of(id, tagged));
    free_ids_.push_back(id);
  } catch (...) {
    current_code();
  }
}

void Router::set_bindings(EndpointId id, const Bindings* bindings) noexcept {
  const std::scoped_lock held(lock_);
  bindings_[id] = bindings;
  if (unclaimed_.empty()) return;
  stir();
  for (const Entry& entry : std::exchange(unclaimed_, {})) route(entry);
}

// Without the memory, it is left to the next change.
void Router::wake() noexcept {
  try {
    queue_.add({}, 0, Label(Kind::none, 0).word());
    awaited_ = false;
  } catch (...) {
    current_code();
  }
}

// Any result raises every armed descriptor. Whose it is shows only once it is routed, which is
// left to the program's threads.
void Router::arm(const WaitDescriptor& descriptor) {
  bool watched = false;
  {
    const std::scoped_lock held(armed_mutex_);
    descriptor.clear();
    if (std::ranges::find(armed_, &descriptor) == armed_.end()) armed_.push_back(&descriptor);
    watched = std::exchange(watching_, true);
  }
  const auto raise_all = [this](const Completion& /*readiness*/) {
    const std::scoped_lock held(armed_mutex_);
    for (const WaitDescriptor* const armed : armed_) armed->raise();
    armed_.clear();
    watching_ = false;
  };
  awaited_ = true;
  try {
    if (!watched) queue_.ready().then(raise_all);
  } catch (const std::bad_alloc&) {
    raise_all({});
  }
  worker_.away();
}

void Router::forget(const WaitDescriptor& descriptor) noexcept {
  const std::scoped_lock held(armed_mutex_);
  std::erase(armed_, &descriptor);
}

}  // namespace headway::libfabric
