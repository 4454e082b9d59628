#include "transport/queue_pair/domain.hpp"

#include "base/failure.hpp"

namespace headway::transport::queue_pair {
namespace {

using namespace std::chrono_literals;

// The receives that all busy connections together may have beyond their least.
constexpr std::size_t allowance = 2048;
// After memory could not be pinned, so that each message does not try again.
constexpr base::Duration pause_in_lending = 1s;
constexpr std::size_t reserve_size = 8;
// For adapters that never say that a stopped pair is quiet.
constexpr base::Duration longest_stop = 1s;
constexpr base::Duration least_doubt = 1s;

}  // namespace

Domain::Domain(const Surroundings& surroundings, std::unique_ptr<Adapter> adapter)
    : pump_(surroundings.pump),
      stock_(*adapter, surroundings.buffers),
      adapter_(std::move(adapter)),
      limits_(adapter_->limits()),
      stop_timer_(surroundings.context, "queue pairs", [this] { give_up_on_stopping(); }),
      doubt_time_(std::max(surroundings.settings.keep_alive / 2, least_doubt)),
      doubt_timer_(surroundings.context, "queue pairs", [this] { judge_work(); }) {
  reserve_.reserve(reserve_size);
  while (reserve_.size() < reserve_size) {
    static_cast<void>(
        reserve_.emplace_back(surroundings.buffers.take(largest_message)).pin(*adapter_));
  }
  if (!limits_.streams || !limits_.accesses) return;
  proof_page_ = os::Mapping::anonymous(os::page_size());
  proof_ =
      adapter_->pin(proof_page_.bytes(), {.written = true, .remote = Rights::read | Rights::write});
}

Domain::~Domain() {
  fail(base::safe_failure(Errc::device_failed, "the adapter was closed"));
  while (Member* const member = members_.pop_front()) member->on_domain_lost(*failure_);
}

void Domain::fail(const Error& cause) noexcept {
  if (!failure_) failure_ = cause;
}

// Unsignalled work counts too, since all of it has a result if its pair fails.
void Domain::make_room(std::size_t results) {
  const std::size_t needed = sends_ + stock_.size() + results;
  if (needed > adapter_->capacity()) adapter_->enlarge(needed);
}

Endpoint::Handle Domain::admit(Connector& connector, const Shape& shape, std::size_t receives,
                               Endpoint::User& user) {
  make_room(shape.sends + receives);
  if (free_slots_.empty()) {
    if (free_slots_.capacity() <= endpoints_.size()) free_slots_.reserve(2 * endpoints_.size() + 1);
    endpoints_.emplace_back();
    free_slots_.push_back(static_cast<std::uint32_t>(endpoints_.size() - 1));
  }
  std::unique_ptr<Endpoint>& place = endpoints_[free_slots_.back()];
  place = std::make_unique<Endpoint>(*this, free_slots_.back(), user);
  free_slots_.pop_back();

  Endpoint::Handle endpoint(place.get());
  endpoint->pair_ = connector.make_pair(shape, *endpoint);
  endpoint->sends_ = shape.sends;
  sends_ += shape.sends;
  if (receives > 0 && limits_.shared_receives > 0) {
    sharers_[endpoint->pair().number()] = endpoint.get();
    endpoint->shares_receives_ = true;
  }
  while (endpoint->promised_ < receives) promise(*endpoint);
  return endpoint;
}

void Domain::promise(Endpoint& endpoint) {
  stock_.promise(endpoint);
  ++endpoint.promised_;
}

std::size_t Domain::lend(Endpoint& endpoint, std::size_t wanted) noexcept {
  if (lend_again_ != base::Time{}) {
    if (base::Clock::now() < lend_again_) return 0;
    lend_again_ = {};
  }
  std::size_t given = 0;
  try {
    // What is lent must leave room for new connections, however small the queues or the budget.
    const std::size_t most =
        std::min({allowance, adapter_->capacity() / 4, pinning_budget_ / 4 / largest_message,
                  limits_.shared_receives > 0 ? limits_.shared_receives / 2 : allowance});
    for (; given < wanted && lent_ + given < most; ++given) {
      make_room(1);
      promise(endpoint);
    }
  } catch (const std::exception&) {
    lend_again_ = base::Clock::now() + pause_in_lending;
  }
  lent_ += given;
  endpoint.lent_ += given;
  if (!endpoint.shares_receives_) return given;  // A pair's own cannot be taken back.

  // Each shortage asks the one that was asked longest ago.
  if (Endpoint* const other = given < wanted ? borrowers_.pop_front() : nullptr) {
    borrowers_.push_back(*other);
    if (other != &endpoint) other->user_->on_shortage();
  }
  if (given > 0) borrowers_.include(endpoint);
  return given;
}

void Domain::take_back(Endpoint& endpoint, std::size_t receives) noexcept {
  stock_.release(receives);
  endpoint.promised_ -= receives;
  endpoint.lent_ -= receives;
  lent_ -= receives;
  if (endpoint.lent_ == 0 && !endpoint.failed_) borrowers_.exclude(endpoint);
}

memory::Buffer Domain::borrow_reserve() noexcept {
  reserve_wanted_ |= reserve_.empty();
  if (reserve_.empty()) return {};
  memory::Buffer buffer = std::move(reserve_.back());
  reserve_.pop_back();
  return buffer;
}

void Domain::offer_reserve(memory::Buffer pinned) noexcept {
  if (reserve_.size() == reserve_size) return;
  reserve_.push_back(std::move(pinned));
  if (std::exchange(reserve_wanted_, false)) {
    members_.for_each([](Member& member) { member.on_reserve(); });
  }
}

// Destroying a pair may purge its results, and a shared receive that it had taken would be lost. So
// such a pair is only stopped, and goes once it is quiet and drained.
void Domain::retire(Endpoint& endpoint) noexcept {
  endpoint.user_ = nullptr;
  borrowers_.exclude(endpoint);
  endpoint.stuck_ = endpoint.pair_ && endpoint.pair().is_stuck();
  if (endpoint.stuck_) return;
  if (!endpoint.shares_receives_ || failure_) {
    endpoint.pair_.reset();
    return await_drain(endpoint);
  }
  endpoint.pair().stop();
  if (endpoint.quiet_) return await_drain(endpoint);
  endpoint.stop_deadline_ = base::Clock::now() + longest_stop;
  if (stopping_.empty()) stop_timer_.start(endpoint.stop_deadline_);
  stopping_.push_back(endpoint);
}

void Domain::give_up_on_stopping() noexcept {
  const base::Time now = base::Clock::now();
  while (Endpoint* const endpoint = stopping_.first()) {
    if (endpoint->stop_deadline_ > now) return stop_timer_.start(endpoint->stop_deadline_);
    await_drain(*endpoint);
  }
}

void Domain::doubt_work() noexcept {
  for (const auto& endpoint : endpoints_) {
    if (!endpoint || endpoint->results_ == endpoint->results_due_) continue;
    endpoint->doubted_at_ = endpoint->results_;
    doubt_timer_.start(doubt_time_);
  }
}

// Results may have been from before the fall, so one that has moved stays in doubt until it is
// idle.
void Domain::judge_work() noexcept {
  for (const auto& endpoint : endpoints_) {
    if (!endpoint || !endpoint->doubted_at_) continue;
    const bool moved = *std::exchange(endpoint->doubted_at_, std::nullopt) != endpoint->results_;
    if (endpoint->failed_ || endpoint->user_ == nullptr ||
        endpoint->results_ == endpoint->results_due_)
      continue;
    if (moved) {
      endpoint->doubted_at_ = endpoint->results_;
      doubt_timer_.start(doubt_time_);
    } else {
      endpoint->on_broken(base::safe_failure(Errc::device_failed,
                                             "a port went down, and its work has not moved since"));
    }
  }
}

void Domain::await_drain(Endpoint& endpoint) noexcept {
  draining_.exclude(endpoint);
  endpoint.failed_ = true;
  endpoint.drained_at_ = taken_ + results_held_ + adapter_->capacity();
  draining_.push_back(endpoint);
  if (!failure_) pump_.stir();
}

void Domain::finish_drains() noexcept {
  while (!draining_.empty() && draining_.first()->drained_at_ <= taken_) {
    Endpoint& endpoint = *draining_.pop_front();
    endpoint.user_ != nullptr ? endpoint.user_->on_drained() : forget(endpoint);
  }
}

void Domain::forget(Endpoint& endpoint) noexcept {
  if (endpoint.shares_receives_) sharers_.erase(endpoint.pair().number());
  if (endpoint.promised_ > 0) stock_.reclaim(endpoint);
  recent_sharer_ = nullptr;
  stock_.release(endpoint.promised_);
  lent_ -= endpoint.lent_;
  sends_ -= endpoint.sends_;
  free_slots_.push_back(endpoint.slot_);
  endpoints_[endpoint.slot_].reset();
}

bool Domain::poll() noexcept {
  if (failure_) return false;
  std::size_t count = std::exchange(results_held_, 0);
  try {
    if (count == 0) {
      count = adapter_->poll(results_);
      if (count == 0 && draining_.empty()) [[likely]] {
        return false;
      }
      if (count < results_.size()) taken_ += adapter_->capacity();
    }
    taken_ += count;
    for (const Result& result : std::span(results_).first(count)) dispatch(result);
    stock_.refill();
    finish_drains();
  } catch (...) {
    fail(base::current_failure());
  }
  return true;
}

void Domain::dispatch(const Result& result) {
  const bool received = (result.id & ReceiveStock::id_bit) != 0;
  Endpoint* const endpoint = received ? receiver(result) : endpoints_[result.id >> 32U].get();
  if (endpoint != nullptr && endpoint->user_ != nullptr) [[likely]] {
    if (result.status != 0) [[unlikely]] {
      if (!endpoint->failed_)
        endpoint->on_broken(adapter_->explain(endpoint->pair(), result.status));
    } else if (received) {
      endpoint->user_->on_message(stock_.message(result));
    } else {
      ++endpoint->results_;
      endpoint->user_->on_finished(static_cast<std::uint32_t>(result.id));
    }
  }
  if (received) stock_.recycle(result);
}

Endpoint* Domain::receiver(const Result& result) noexcept {
  if (Endpoint* const owner = stock_.owner(result)) return owner;
  if (recent_sharer_ == nullptr || recent_number_ != result.pair) {
    const auto found = sharers_.find(result.pair);
    recent_sharer_ = found == sharers_.end() ? nullptr : found->second;
    recent_number_ = result.pair;
  }
  return recent_sharer_;
}

// Arming covers only later results, so look once more. Members hear only from a poll.
bool Domain::arm() noexcept {
  if (failure_ || results_held_ > 0 || !draining_.empty()) return false;
  try {
    adapter_->arm();
    results_held_ = adapter_->poll(results_);
  } catch (...) {
    fail(base::current_failure());
  }
  return results_held_ == 0 && !failure_;
}

}  // namespace headway::transport::queue_pair
