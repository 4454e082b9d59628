// What a put, get or atomic does to a region's memory, whichever process carries it out.
#pragma once

#include <headway/detail/entry.hpp>
#include <headway/error.hpp>
#include <headway/region.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "base/bytes.hpp"

namespace headway::memory {

using detail::AtomicStep;

// What a region lets peers do.
struct Bounds {
  std::uint64_t size = 0;
  Rights rights = Rights::none;

  [[nodiscard]] bool contains(std::uint64_t offset, std::uint64_t length) const noexcept {
    return offset <= size && length <= size - offset;
  }
  // Why an access is refused; zero if it is not.
  [[nodiscard]] Errc check(Rights needed, std::uint64_t offset,
                           std::uint64_t length) const noexcept {
    if (!has(rights, needed)) return Errc::missing_right;
    return contains(offset, length) ? Errc{} : Errc::out_of_range;
  }
};

// `size` is a power of two.
inline bool is_aligned(const std::byte* address, std::size_t size) noexcept {
  return (std::bit_cast<std::uintptr_t>(address) & (size - 1)) == 0;
}

template <class Word>
std::atomic_ref<Word> word_at(std::byte* address) noexcept {
  return std::atomic_ref<Word>(*reinterpret_cast<Word*>(address));
}

// These two move an aligned word in one access. A copy may store it twice, and so undo what an
// owner who saw the first store did next.
[[gnu::always_inline]] inline void write_tiny(std::byte* place, base::Bytes from) noexcept {
  if (from.size() == 8 && is_aligned(place, 8)) [[likely]] {
    word_at<std::uint64_t>(place).store(base::load<std::uint64_t>(from.data()),
                                        std::memory_order_release);
  } else if (from.size() == 4 && is_aligned(place, 4)) {
    word_at<std::uint32_t>(place).store(base::load<std::uint32_t>(from.data()),
                                        std::memory_order_release);
  } else {
    base::copy_tiny(place, from);
  }
}
[[gnu::always_inline]] inline void read_tiny(std::byte* place, base::MutableBytes into) noexcept {
  if (into.size() == 8 && is_aligned(place, 8)) [[likely]] {
    base::store(into.data(), word_at<std::uint64_t>(place).load(std::memory_order_acquire));
  } else if (into.size() == 4 && is_aligned(place, 4)) {
    base::store(into.data(), word_at<std::uint32_t>(place).load(std::memory_order_acquire));
  } else {
    base::copy_tiny(into.data(), {place, into.size()});
  }
}

constexpr bool is_atomic_code(std::uint8_t code) noexcept {
  return (code & ~(AtomicStep::is_wide | AtomicStep::is_signed)) <= AtomicStep::compare_swap;
}

template <class Word>
[[gnu::always_inline]] inline Word apply_to(std::atomic_ref<Word> word,
                                            const AtomicStep& step) noexcept {
  const auto operand = static_cast<Word>(step.operand);
  const auto operation = static_cast<Atomic>(step.code & AtomicStep::operation_bits);
  if (operation == Atomic::add) [[likely]] {
    return word.fetch_add(operand);
  }
  switch (operation) {
    case Atomic::bit_and: return word.fetch_and(operand);
    case Atomic::bit_or: return word.fetch_or(operand);
    case Atomic::bit_xor: return word.fetch_xor(operand);
    case Atomic::swap: return word.exchange(operand);
    case Atomic::min:
    case Atomic::max: {
      // With their top bits flipped, signed words compare as unsigned ones.
      const Word flip = (step.code & AtomicStep::is_signed) != 0 ? ~(~Word{0} >> 1U) : 0;
      Word seen = word.load();
      while (((operand ^ flip) < (seen ^ flip)) == (operation == Atomic::min) &&
             !word.compare_exchange_weak(seen, operand)) {
      }
      return seen;
    }
    default: {
      auto seen = static_cast<Word>(step.expected);
      word.compare_exchange_strong(seen, operand);
      return seen;
    }
  }
}

// The word is aligned, and the code is a valid one. Returns what the word was.
[[gnu::always_inline]] inline std::uint64_t apply(std::byte* place,
                                                  const AtomicStep& step) noexcept {
  return step.size() == 8 ? apply_to(word_at<std::uint64_t>(place), step)
                          : apply_to(word_at<std::uint32_t>(place), step);
}

// Hands the result of `apply` to a caller who wants it.
inline void give_previous(std::byte* to, std::uint64_t previous, const AtomicStep& step) noexcept {
  if (to == nullptr) return;
  if (step.size() == 8) return base::store(to, previous);
  base::store(to, static_cast<std::uint32_t>(previous));
}

}  // namespace headway::memory
