#pragma once

#include <headway/buffer.hpp>
#include <headway/completion.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace headway::cli::perf {

// The buffer of one message, with contents that the other side can predict.
//
// Writing and reading every byte of every message would measure the checking. So each message gets
// a fresh stamp on every page and at its end, and the rest is written and checked once for a step.
class Payload {
 public:
  explicit Payload(std::size_t size);
  // One that lies in the caller's memory, which has `words_for(size)` words.
  Payload(std::size_t size, std::uint64_t* words);
  Payload(Payload&&) noexcept = default;

  static std::size_t words_for(std::size_t size) {
    return size == 0 ? 1 : (size - 1) / sizeof(std::uint64_t) + 1;
  }

  [[nodiscard]] SendBuffer to_send() const {
    return {reinterpret_cast<const std::byte*>(words_), size_};
  }
  [[nodiscard]] ReceiveBuffer to_receive() { return {reinterpret_cast<std::byte*>(words_), size_}; }

  void fill(std::uint64_t seed);
  // Throws unless all that lies between the stamps came from `fill(seed)`.
  void check_filling(std::uint64_t seed) const;

  void stamp(std::uint64_t number) {
    for (std::size_t i = 0; i < last_; i += words_per_page) words_[i] = word(number, i);
    words_[last_] = word(number, last_);
  }

  // Throws unless `arrival` brought a whole message that had `stamp(number)`.
  void check_stamp(const Completion& arrival, std::uint64_t number) const {
    std::uint64_t wrong = (words_[last_] ^ word(number, last_)) & last_mask_;
    for (std::size_t i = 0; i < last_; i += words_per_page) wrong |= words_[i] ^ word(number, i);
    if (wrong != 0 || arrival.size != size_) report_damage();
  }

 private:
  static constexpr std::size_t words_per_page = 512;

  static std::uint64_t word(std::uint64_t number, std::size_t index) {
    return number * 0x9e37'79b9'7f4a'7c15 + index * 0xbf58'476d'1ce4'e5b9;
  }

  [[noreturn]] void report_damage() const;

  std::size_t size_;
  std::size_t last_;             // The index of the last word, which exists even with no bytes.
  std::uint64_t last_mask_ = 0;  // Its bytes that belong to the message.
  std::uint64_t* words_;
  std::vector<std::uint64_t> owned_;
};

}  // namespace headway::cli::perf
