#pragma once

#include <headway/peer.hpp>

#include <cstdint>
#include <deque>

#include "engine/context.hpp"

namespace headway::worker {
class Connection;
class Core;
}  // namespace headway::worker

namespace headway::detail {

struct Home;

// What a Peer points to. All but `home` is under the home's context.
struct PeerSlot {
  Home* home = nullptr;
  std::uint64_t generation = 0;  // Zero while it is free.
  worker::Connection* connection = nullptr;
  PeerSlot* next_free = nullptr;
};

// The part of a worker that is never freed, only reused by a later worker. A Peer or Request needs
// no reference count to outlive its worker: it can always take this context, and then check.
struct Home {
  Home(engine::Engine& engine, Lock lock) : context(engine, lock, "worker") {}

  // Throws bad_alloc.
  static Home& take(engine::Engine& engine);
  // Once `core` is null.
  void give_back() noexcept;

  // With the context held. Throws bad_alloc.
  Peer make_peer(worker::Connection& connection);
  void free_peer(Peer peer) noexcept;
  // Null unless `peer` is a present one of this home's.
  [[nodiscard]] worker::Connection* connection_of(Peer peer) const noexcept;
  // Has the worker go on with its close, from the back of the queue of callbacks.
  void continue_close_soon() noexcept;

  engine::Context context;
  worker::Core* core = nullptr;  // Owned by the Worker.

 private:
  struct CloseStep final : engine::Task {
    explicit CloseStep(Home& its_home) noexcept : home(its_home) {}
    void perform(engine::Hold& hold) noexcept override;

    Home& home;
  };

  CloseStep close_step_{*this};  // Here, since a worker may leave it in the queue.
  std::deque<PeerSlot> slots_;
  PeerSlot* free_slot_ = nullptr;
};

}  // namespace headway::detail
