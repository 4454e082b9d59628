#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>

#include "base/bytes.hpp"

namespace headway::os {

using Digest = std::array<std::byte, 32>;

void fill_random(base::MutableBytes bytes);

template <class Value>
Value random() {
  Value value{};
  fill_random(std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

// HMAC-SHA-256 of `parts`, joined.
Digest hmac(base::Bytes key, std::initializer_list<base::Bytes> parts);

// Takes the same time wherever they differ.
bool secretly_equal(base::Bytes left, base::Bytes right) noexcept;

}  // namespace headway::os
