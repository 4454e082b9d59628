#include "transport/queue_pair/hub.hpp"

#include <algorithm>

namespace headway::transport::queue_pair {

namespace {

// Each look is a system call.
constexpr std::uint32_t polls_for_a_look = 4096;

}  // namespace

bool Hub::poll() noexcept {
  bool moved = false;
  if (--polls_until_manager_ == 0) [[unlikely]] {
    moved = poll_manager();
    polls_until_manager_ = moved ? 1 : polls_for_a_look;
  }
  moved |= !due_.empty();
  bool failed = false;
  polling_ = true;
  for (const Named& each : domains_) {
    moved |= each.domain->poll();
    failed |= each.domain->has_failed();
  }
  if (!moved && !failed) [[likely]] {
    polling_ = false;
    return false;
  }
  if (failed) close_failed_domains();
  due_.drain([](QueuePairLink& link) { link.attend(); });
  polling_ = false;
  corked_.drain([](QueuePairLink& link) { link.push_now(); });
  return true;
}

bool Hub::arm() noexcept {
  return due_.empty() &&
         std::ranges::all_of(domains_, [](const Named& each) { return each.domain->arm(); });
}

void Hub::make_due(QueuePairLink& link) noexcept {
  due_.include(link);
  if (!polling_) surroundings_.pump.stir();
}

void Hub::leave(QueuePairLink& link) noexcept {
  corked_.exclude(link);
  due_.exclude(link);
}

void Hub::change_backlog(QueuePairLink& link) noexcept {
  backlogged_.contains(link) ? backlogged_.erase(link) : backlogged_.push_back(link);
  look_on_if_needed();
}

// What waits in an outbox may belong to a send that has completed, and must leave even if progress
// is manual. Its credits come only by polling.
void Hub::look_on_if_needed() noexcept {
  const bool needed = !backlogged_.empty() && surroundings_.pump.manual();
  if (std::exchange(looking_on_, needed) == needed) return;
  needed ? surroundings_.pump.add_onlooker() : surroundings_.pump.remove_onlooker();
}

Domain* Hub::find_domain(std::string_view name) noexcept {
  close_failed_domains();
  const auto found = std::ranges::find(domains_, name, &Named::name);
  return found != domains_.end() ? found->domain.get() : nullptr;
}

Domain& Hub::open_domain(std::string name, std::unique_ptr<Adapter> adapter) {
  auto domain = std::make_unique<Domain>(surroundings_, std::move(adapter));
  domains_.push_back({std::move(name), std::move(domain)});
  surroundings_.pump.stir();  // An earlier arming does not cover it.
  return *domains_.back().domain;
}

void Hub::fail_domain(std::string_view name, const Error& cause) noexcept {
  if (Domain* const domain = find_domain(name)) domain->fail(cause);
  close_failed_domains();
}

void Hub::close_failed_domains() noexcept {
  std::erase_if(domains_, [](const Named& each) { return each.domain->has_failed(); });
}

}  // namespace headway::transport::queue_pair
