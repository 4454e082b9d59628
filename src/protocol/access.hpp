#pragma once

#include <headway/message.hpp>
#include <headway/request.hpp>
#include <headway/worker.hpp>

#include <bit>
#include <cstdint>
#include <utility>

#include "memory/region.hpp"

// The library's way into the public classes.
struct headway::detail::Access {
  static Peer peer(PeerSlot* slot, std::uint64_t generation) noexcept {
    Peer peer;
    peer.slot_ = slot;
    peer.generation_ = generation;
    return peer;
  }
  static PeerSlot* slot(Peer peer) noexcept { return peer.slot_; }
  static std::uint64_t generation(Peer peer) noexcept { return peer.generation_; }
  static Home* home(const Worker& worker) noexcept { return worker.home_; }

  static Request request(Outcome* outcome) noexcept { return Request(outcome); }
  // One that succeeded on the spot.
  static Request request(std::size_t size, Tag tag, Peer peer) noexcept {
    return {nullptr, {size, tag, peer}};
  }
  static Outcome* outcome(const Request& request) noexcept { return request.outcome_; }
  // Empties `request`, and leaves its operation to the caller.
  static void disown(Request& request) noexcept {
    request.outcome_ = nullptr;
    request.sent_ = {};
  }

  // `message` must be empty.
  static void fill(Message& message, Peer source, std::uint64_t ticket) noexcept {
    message.source_ = source;
    message.ticket_ = ticket;
  }

  static ActiveMessage active_message(Delivered* delivered) noexcept {
    ActiveMessage message;
    message.message_ = delivered;
    return message;
  }
  static Delivered* delivered(const ActiveMessage& message) noexcept { return message.message_; }
  static Delivered* take_delivered(ActiveMessage& message) noexcept {
    return std::exchange(message.message_, nullptr);
  }

  static RegionKey handle(const RemoteRegion& region) noexcept { return region.handle_; }
  static bool may_be_mapped(const RemoteRegion& region) noexcept {
    return (region.traits_ & RemoteRegion::may_be_mapped) != 0;
  }
  // Whether the description shows that no word of `size` bytes can be at `offset`.
  static bool is_misaligned(const RemoteRegion& region, std::uint64_t offset,
                            std::size_t size) noexcept {
    return (region.traits_ & RemoteRegion::one_buffer) != 0 && (region.skew_ + offset) % size != 0;
  }
  static RemoteRegion description(const memory::Region& described) noexcept {
    RemoteRegion region(described.key());
    region.handle_ = described.handle();
    region.size_ = described.bounds().size;
    region.rights_ = described.bounds().rights;
    if (described.pages() == nullptr) region.traits_ = RemoteRegion::named;
    if (const std::byte* const start = described.only_buffer()) {
      region.traits_ |= RemoteRegion::one_buffer;
      region.skew_ = std::bit_cast<std::uintptr_t>(start) % 8;
    }
    return region;
  }
  static Region region(RegionState* state, const RemoteRegion& description,
                       std::span<std::byte> allocated) noexcept {
    Region region;
    region.state_ = state;
    region.description_ = description;
    region.allocated_ = allocated;
    return region;
  }
};
