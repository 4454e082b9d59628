#pragma once

#include <array>
#include <string_view>

#include "boundary.hpp"
#include "offer.hpp"

namespace headway::libfabric {

// The `err_data` of a queue's error entries, which is a sentence. Under the queue's lock.
class ErrorText {
 public:
  explicit ErrorText(bool entries_have_sizes) noexcept : has_sizes_(entries_have_sizes) {}

  // Into the program's buffer if it gave one; if not, lends one until the next call.
  template <class Entry>
  void give(std::string_view text, Entry& entry) noexcept {
    if (has_sizes_ && entry.err_data != nullptr && entry.err_data_size > 0 &&
        entry.err_data != lent_.data()) {
      entry.err_data_size =
          copy_text(text, {static_cast<char*>(entry.err_data), entry.err_data_size});
      return;
    }
    entry.err_data = lent_.data();
    const std::size_t size = copy_text(text, lent_);
    if (has_sizes_) entry.err_data_size = size;
  }

  // For fi_cq_strerror and fi_eq_strerror.
  template <class Handle>
  static const char* explain(Handle* /*queue*/, int code, const void* data, char* buffer,
                             std::size_t size) noexcept {
    const char* const text = data != nullptr ? static_cast<const char*>(data) : fi_strerror(code);
    return copy_text(text, {buffer, size}) > 0 ? buffer : text;
  }

 private:
  bool has_sizes_;
  // It never moves, since a program may hand the last entry back as it is.
  std::array<char, offer::largest_error_text> lent_{};
};

}  // namespace headway::libfabric
