#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "memory/buffer_pool.hpp"
#include "transport/queue_pair/adapter.hpp"

namespace headway::transport::queue_pair {

class Endpoint;

// The buffers that one adapter receives into. Between polls, at least as many are posted as have
// been promised to peers. Shared ones cannot be taken back, so a surplus goes as it is used.
class ReceiveStock {
 public:
  // Marks the ids of receives.
  static constexpr std::uint64_t id_bit = std::uint64_t{1} << 63U;

  ReceiveStock(Adapter& adapter, memory::BufferPool& buffers) noexcept
      : adapter_(adapter), buffers_(buffers) {}

  // Has one more wait for `endpoint`. Throws Error.
  void promise(Endpoint& endpoint);
  void release(std::size_t promised) noexcept { promised_ -= promised; }
  // Frees what is left of an endpoint's own, once none can have a result.
  void reclaim(const Endpoint& endpoint) noexcept;
  // How many results there may be.
  [[nodiscard]] std::size_t size() const noexcept { return slots_.size() - free_.size(); }
  [[nodiscard]] bool has_surplus() const noexcept { return size() > promised_; }

  // Null if it is shared.
  [[nodiscard]] Endpoint* owner(const Result& result) const noexcept { return slot(result).owner; }
  [[nodiscard]] base::Bytes message(const Result& result) const noexcept {
    return {slot(result).buffer.data(), result.size};
  }
  // For each result, once its message has been read. `refill` must follow a poll's worth. Both
  // throw Error if the shared queue has failed.
  void recycle(const Result& result);
  void refill();

 private:
  struct Slot {
    memory::Buffer buffer;
    memory::Place place;
    Endpoint* owner = nullptr;
  };

  [[nodiscard]] const Slot& slot(const Result& result) const noexcept {
    return slots_[static_cast<std::uint32_t>(result.id)];
  }
  void free(std::uint32_t index) noexcept;

  Adapter& adapter_;
  memory::BufferPool& buffers_;
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_;  // It has room for all.
  std::size_t promised_ = 0;
  std::array<Receive, Receive::longest_chain> refills_{};
  std::size_t refill_count_ = 0;
};

}  // namespace headway::transport::queue_pair
