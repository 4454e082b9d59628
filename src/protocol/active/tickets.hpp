#pragma once

#include <cstdint>
#include <optional>
#include <system_error>
#include <vector>

#include "protocol/operation.hpp"

namespace headway::protocol {

// An active message or call whose sender waits to hear from the peer.
struct Ticket {
  // What came back for a call. It waits here for as long as the call's own payload is leaving.
  struct Answer {
    std::error_code error{};
    std::size_t size = 0;
    std::uint64_t transfer = 0;  // Of a reply that was only announced.
  };

  Operation* operation = nullptr;  // Null while it is free.
  base::MutableBytes reply;
  std::optional<Answer> answer;
  std::uint32_t generation = 0;
  std::uint32_t next_free = 0;
};

// Numbers tickets by place and generation, so that a late answer finds nothing. None is zero.
class Tickets {
 public:
  // Throws bad_alloc.
  void issue(Operation& operation, base::MutableBytes reply) {
    if (first_free_ == tickets_.size()) tickets_.emplace_back().next_free = first_free_ + 1;
    const std::uint32_t place = first_free_;
    Ticket& ticket = tickets_[place];
    first_free_ = ticket.next_free;
    ticket.operation = &operation;
    ticket.reply = reply;
    ticket.answer.reset();
    operation.active().ticket = std::uint64_t{++ticket.generation} << 32U | (place + 1);
  }

  // Null if it has been given back. Valid until the next `issue`.
  [[nodiscard]] Ticket* find(std::uint64_t number) noexcept {
    const std::uint32_t place = static_cast<std::uint32_t>(number) - 1;
    if (place >= tickets_.size()) return nullptr;
    Ticket& ticket = tickets_[place];
    return ticket.operation != nullptr && ticket.generation == number >> 32U ? &ticket : nullptr;
  }

  void give_back(Ticket& ticket) noexcept {
    std::exchange(ticket.operation, nullptr)->active().ticket = 0;
    ticket.next_free =
        std::exchange(first_free_, static_cast<std::uint32_t>(&ticket - tickets_.data()));
  }

 private:
  std::vector<Ticket> tickets_;
  std::uint32_t first_free_ = 0;  // The size, if none is.
};

}  // namespace headway::protocol
