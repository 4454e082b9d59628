#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <new>

#include "base/bytes.hpp"

namespace headway::transport::tcp {

// Bytes on their way to or from a socket. A link has one only while it holds some, so an idle link
// costs no memory.
class StreamBuffer {
 public:
  static constexpr std::size_t capacity = 384 * base::kibibyte;

  // Leaves the storage untouched, so that only what is used becomes resident.
  StreamBuffer() noexcept {}  // NOLINT(modernize-use-equals-default)

  [[nodiscard]] bool empty() const noexcept { return begin_ == end_; }
  [[nodiscard]] std::size_t size() const noexcept { return end_ - begin_; }
  [[nodiscard]] base::Bytes filled() const noexcept { return {storage_.data() + begin_, size()}; }
  [[nodiscard]] base::MutableBytes room() noexcept { return std::span(storage_).subspan(end_); }

  void grow(std::size_t bytes) noexcept { end_ += bytes; }
  void shrink(std::size_t bytes) noexcept { end_ -= bytes; }
  void append(base::Bytes bytes) noexcept {
    base::copy(room().data(), bytes);
    grow(bytes.size());
  }
  // What was consumed stays readable until the next change.
  void consume(std::size_t bytes) noexcept {
    begin_ += bytes;
    if (empty()) clear();
  }
  void clear() noexcept { begin_ = end_ = 0; }
  void compact() noexcept {
    std::memmove(storage_.data(), filled().data(), size());
    end_ = size();
    begin_ = 0;
  }

 private:
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::array<std::byte, capacity> storage_;
};

// Keeps a few buffers between uses.
class BufferPool {
 public:
  // One for each direction at once, so that a steady exchange never has to allocate.
  BufferPool() : spare_{std::make_unique<StreamBuffer>(), std::make_unique<StreamBuffer>()} {}

  // Gives `buffer` one if it has none. False if memory has run out.
  [[nodiscard]] bool lend(std::unique_ptr<StreamBuffer>& buffer) noexcept {
    if (buffer) return true;
    if (count_ > 0) {
      buffer = std::move(spare_[--count_]);
    } else {
      buffer.reset(new (std::nothrow) StreamBuffer);
    }
    return buffer != nullptr;
  }

  // Takes `buffer` back if it holds nothing.
  void reclaim(std::unique_ptr<StreamBuffer>& buffer) noexcept {
    if (!buffer || !buffer->empty()) return;
    if (count_ < spare_.size()) spare_[count_++] = std::move(buffer);
    buffer.reset();
  }

 private:
  std::array<std::unique_ptr<StreamBuffer>, 16> spare_;
  std::size_t count_ = 2;
};

}  // namespace headway::transport::tcp
