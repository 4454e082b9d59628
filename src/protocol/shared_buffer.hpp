#pragma once

#include <cstddef>
#include <system_error>

#include "protocol/entry_queue.hpp"

namespace headway::protocol {

// The buffer of one `receive_many`, which owns this. It gives each message a portion, with a
// receive of its own, and finishes after the last of those.
class SharedBuffer final : public Listener {
 public:
  // The buffer is the payload of `whole`, which `queue` is to adopt.
  SharedBuffer(Operation& whole, EntryQueue& queue, const ReceiveManyOptions& options) noexcept
      : whole_(whole),
        queue_(queue),
        min_space_(options.min_space),
        alignment_(options.alignment) {}

  static SharedBuffer& of(const Operation& whole) noexcept {
    return static_cast<SharedBuffer&>(*whole.extras->helper);
  }

  // The receive for a message of `size`. Null if it does not fit, or memory has run out.
  [[nodiscard]] Operation* divide(std::size_t size) noexcept;
  // Empty messages take no space, so their number has a limit too.
  [[nodiscard]] bool is_full() const noexcept {
    return space() < min_space_ || empty_messages_ > whole_.payload.front().size();
  }

  // It takes no more messages, and is in no queue. This may be gone on return.
  void end(std::error_code result) noexcept;
  // Cancels the portions that are landing. `end` must follow.
  void cancel_portions(std::error_code reason) noexcept;

 private:
  void on_finished(Operation& portion) noexcept override;
  void finish_if_done() noexcept;
  [[nodiscard]] std::size_t next_start() const noexcept;
  [[nodiscard]] std::size_t space() const noexcept {
    return whole_.payload.front().size() - next_start();
  }

  Operation& whole_;
  EntryQueue& queue_;
  std::size_t min_space_;
  std::size_t alignment_;
  std::size_t used_ = 0;
  std::size_t empty_messages_ = 0;
  bool ended_ = false;
  std::error_code result_;
  base::IntrusiveList<Details> landing_;  // Each has its start as its context.
};

}  // namespace headway::protocol
