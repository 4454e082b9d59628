#include "worker/home.hpp"

#include <atomic>

#include "engine/context_pool.hpp"
#include "worker/core.hpp"

namespace headway::detail {
namespace {

std::atomic<std::uint64_t> last_generation{0};

}  // namespace

Home& Home::take(engine::Engine& engine) {
  return engine::ContextPool<Home>::take(engine, Lock::biased);
}

void Home::give_back() noexcept { engine::ContextPool<Home>::give_back(*this, Lock::biased); }

Peer Home::make_peer(worker::Connection& connection) {
  PeerSlot& slot = free_slot_ != nullptr ? *std::exchange(free_slot_, free_slot_->next_free)
                                         : slots_.emplace_back(PeerSlot{.home = this});
  slot.generation = last_generation.fetch_add(1, std::memory_order_relaxed) + 1;
  slot.connection = &connection;
  return Access::peer(&slot, slot.generation);
}

void Home::free_peer(Peer peer) noexcept {
  PeerSlot& slot = *Access::slot(peer);
  slot.generation = 0;
  slot.connection = nullptr;
  slot.next_free = std::exchange(free_slot_, &slot);
}

worker::Connection* Home::connection_of(Peer peer) const noexcept {
  const PeerSlot* const slot = Access::slot(peer);
  return slot != nullptr && slot->home == this && slot->generation == Access::generation(peer)
             ? slot->connection
             : nullptr;
}

void Home::continue_close_soon() noexcept {
  if (!close_step_.linked()) context.tasks().push(close_step_);
}

void Home::CloseStep::perform(engine::Hold& /*hold*/) noexcept {
  if (home.core != nullptr) home.core->finish_closing();
}

}  // namespace headway::detail
