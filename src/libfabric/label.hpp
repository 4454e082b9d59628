#pragma once

#include <rdma/fabric.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "names.hpp"
#include "offer.hpp"

namespace headway::libfabric {

enum class Kind : std::uint8_t {
  none,  // It only wakes those who wait.
  receive,
  tagged_receive,
  multi_receive,
  peek,          // Or a discard: it describes a message, and takes no data.
  remote_write,  // A peer's write with CQ data.
  send,          // This and those after it are transmits.
  tagged_send,
  read,
  write,
  atomic,
  fetching_atomic,
};

inline constexpr std::size_t kind_count = static_cast<std::size_t>(Kind::fetching_atomic) + 1;

inline constexpr std::array<std::uint32_t, kind_count> flags_by_kind{0,
                                                                     FI_MSG | FI_RECV,
                                                                     FI_TAGGED | FI_RECV,
                                                                     FI_MSG | FI_RECV,
                                                                     FI_TAGGED | FI_RECV,
                                                                     FI_RMA | FI_REMOTE_WRITE,
                                                                     FI_MSG | FI_SEND,
                                                                     FI_TAGGED | FI_SEND,
                                                                     FI_RMA | FI_READ,
                                                                     FI_RMA | FI_WRITE,
                                                                     FI_ATOMIC | FI_WRITE,
                                                                     FI_ATOMIC | FI_READ};

// The flags of a completion entry.
constexpr std::uint64_t flags_of(Kind kind) noexcept {
  return flags_by_kind[static_cast<std::size_t>(kind)];
}

// What a send must show, once its buffer is free, before it completes.
enum class Proof : std::uint8_t { none, of_transmission, of_delivery, asked_for };

// All that the provider knows of an operation in flight, beside the program's context. It is the
// label in the worker's queue, so that the usual operation needs no memory and no lock of ours.
class Label {
 public:
  enum Trait : std::uint8_t {
    reported = 1,  // It gives an entry even if completions are selective.
    recorded = 2,  // Its context is a Record.
    injected = 4,  // The program counts it as sent, so it outlives its endpoint.
  };
  static constexpr std::uint64_t endpoint_bits = 0xffffU << 8U;
  static constexpr std::uint64_t injected_bit = std::uint64_t{injected} << 4U;

  explicit constexpr Label(std::uint64_t word) noexcept : word_(word) {}
  constexpr Label(Kind kind, EndpointId endpoint, unsigned traits = 0,
                  std::size_t capacity = 0) noexcept
      : word_(static_cast<std::uint64_t>(kind) | traits << 4U | std::uint64_t{endpoint} << 8U |
              capacity << 24U) {}

  [[nodiscard]] constexpr std::uint64_t word() const noexcept { return word_; }
  [[nodiscard]] constexpr Kind kind() const noexcept { return static_cast<Kind>(word_ & 15U); }
  [[nodiscard]] constexpr bool has(unsigned traits) const noexcept {
    return (word_ & traits << 4U) != 0;
  }
  [[nodiscard]] constexpr Label with(Trait trait) const noexcept {
    return Label(word_ | std::uint64_t{trait} << 4U);
  }
  [[nodiscard]] constexpr Label without(Trait trait) const noexcept {
    return Label(word_ & ~(std::uint64_t{trait} << 4U));
  }
  // A send has this where a receive has its capacity.
  [[nodiscard]] constexpr Label with(Proof proof) const noexcept {
    return Label((word_ & 0xff'ffffU) | static_cast<std::uint64_t>(proof) << 24U);
  }
  [[nodiscard]] constexpr Proof proof() const noexcept { return static_cast<Proof>(capacity()); }
  [[nodiscard]] constexpr EndpointId endpoint() const noexcept {
    return static_cast<EndpointId>(word_ >> 8U);
  }
  // The size of a receive's buffer.
  [[nodiscard]] constexpr std::size_t capacity() const noexcept { return word_ >> 24U; }

 private:
  static_assert(offer::size_bits == 64 - 24);

  std::uint64_t word_;
};

// The program's own pointer, which we only give back.
using ContextWord = std::uint64_t;
inline ContextWord word_of(void* context) noexcept { return std::bit_cast<ContextWord>(context); }

}  // namespace headway::libfabric
