#pragma once

#include <headway/active.hpp>
#include <headway/statistics.hpp>

#include <cstdint>

#include "engine/task_queue.hpp"
#include "memory/buffer_pool.hpp"
#include "protocol/active/wire.hpp"
#include "protocol/shared.hpp"

namespace headway::protocol {

class ActiveReceiver;
class ActiveSender;
class Inbound;
class Outbound;

// An active message that has arrived: first a task that calls its handler, and then whatever holds
// its ActiveMessage owns it. It starts a pool's buffer, and its header and payload follow.
struct Delivery final : detail::Delivered, engine::Task {
  Delivery(memory::Buffer&& own, ActiveReceiver& from) noexcept
      : Task(Timing::coarse), buffer(std::move(own)), receiver(&from) {}

  void perform(engine::Hold& hold) noexcept override;
  [[nodiscard]] bool leave_for_later() noexcept override;
  // With the context held.
  void destroy() noexcept {
    const memory::Buffer own = std::move(buffer);
    std::destroy_at(this);
  }

  memory::Buffer buffer;
  ActiveReceiver* receiver;    // Valid until its handler has returned.
  std::uint64_t transfer = 0;  // Of an announced payload, until it is received or declined.
  std::uint64_t ticket = 0;    // Of a call.
};

// Takes one peer's active messages to their handlers.
class ActiveReceiver {
 public:
  ActiveReceiver(const Shared& shared, Inbound& inbound, Outbound& outbound,
                 const ActiveSender& sender) noexcept
      : shared_(shared), inbound_(inbound), outbound_(outbound), sender_(sender) {}

  // These return false if the peer broke the protocol, and throw bad_alloc.
  [[nodiscard]] bool on_message(std::uint64_t word, base::Bytes body);
  [[nodiscard]] bool on_envelope(std::uint64_t word, base::Bytes body);

  // Gives back window, in quarters. None goes while replies wait for room, since each further call
  // could add another copy to them.
  void repay(std::size_t cost = 0) noexcept;
  // Refuses whatever of it the sender still waits on.
  void decline(Delivery& message) noexcept;
  // Has the peer ask again before it relies on `id`.
  void note_removal(HandlerId id) noexcept;

  [[nodiscard]] bool holds_messages() const noexcept { return unhandled_ > 0; }
  void describe(PeerStatistics& statistics) const noexcept {
    statistics.unhandled_active = unhandled_;
  }

 private:
  friend struct Delivery;

  struct Arriving {
    wire::ActiveWord word;
    std::uint64_t ticket;
    std::uint64_t transfer;  // Zero if the payload is here.
    std::size_t size;
    base::Bytes carried;  // The header, then any payload.
  };

  bool admit(const Arriving& message);

  const Shared& shared_;
  Inbound& inbound_;
  Outbound& outbound_;
  const ActiveSender& sender_;
  std::size_t window_ = wire::active_window;  // What the peer may still spend.
  std::size_t owed_ = 0;
  std::size_t unhandled_ = 0;
  bool has_confirmed_ = false;
};

}  // namespace headway::protocol
