// The bodies and limits of one-sided frames. docs/wire-format.md specifies them.
#pragma once

#include <headway/error.hpp>

#include <algorithm>
#include <array>
#include <cstdint>

#include "memory/device.hpp"
#include "protocol/wire.hpp"

namespace headway::protocol::wire {

// The words of the data frames that belong to no transfer.
inline constexpr std::uint64_t put_stream = 0;
inline constexpr std::uint64_t get_stream = ~std::uint64_t{0};

struct Range {
  std::uint64_t offset;
  std::uint64_t size;
};

// The body of `mapping`, whose word is one of these.
struct Mapping {
  enum Verdict : std::uint64_t { not_now, never, granted, exposed };

  std::uint64_t place;  // In the memory that was passed. If it is exposed, its handle.
  std::uint64_t size;
  std::uint64_t rights;
};

// One buffer of an exposed region.
struct Part {
  memory::Place place;
  std::uint64_t size;
};

// An atomic's code lies above its offset.
inline constexpr unsigned atomic_offset_bits = 56;

// What one request may ask for.
inline constexpr std::size_t most_ranges = 256;
inline constexpr std::size_t largest_request = 4 * base::mebibyte;

// How many requests may be unanswered. A get counts once for each range.
inline constexpr std::size_t request_window = 4096;

// The word of `refused` is a place in this list, from 1.
inline constexpr std::array refusals{Errc::bad_key, Errc::out_of_range, Errc::missing_right,
                                     Errc::misaligned, Errc::cancelled};

constexpr std::uint64_t refusal_word(Errc reason) noexcept {
  return static_cast<std::uint64_t>(std::ranges::find(refusals, reason) - refusals.begin()) + 1;
}

}  // namespace headway::protocol::wire
