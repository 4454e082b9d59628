#include "perf/payload.hpp"

#include <fmt/format.h>

#include <cstring>
#include <stdexcept>

#include "text.hpp"

namespace headway::cli::perf {

Payload::Payload(std::size_t size) : Payload(size, nullptr) {
  owned_.resize(last_ + 1);
  words_ = owned_.data();
}

Payload::Payload(std::size_t size, std::uint64_t* words)
    : size_(size), last_(words_for(size) - 1), words_(words) {
  std::memset(&last_mask_, 0xff, size - last_ * sizeof(std::uint64_t));
}

void Payload::fill(std::uint64_t seed) {
  for (std::size_t i = 0; i < last_; ++i) words_[i] = word(seed, i);
}

void Payload::check_filling(std::uint64_t seed) const {
  for (std::size_t i = 0; i < last_; ++i) {
    if (words_[i] != word(seed, i) && i % words_per_page != 0) report_damage();
  }
}

void Payload::report_damage() const {
  throw std::runtime_error(fmt::format("a message of {} arrived damaged", size_text(size_)));
}

}  // namespace headway::cli::perf
