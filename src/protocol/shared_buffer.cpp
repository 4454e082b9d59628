#include "protocol/shared_buffer.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "protocol/session.hpp"

namespace headway::protocol {

std::size_t SharedBuffer::next_start() const noexcept {
  const std::size_t padding = -used_ & (alignment_ - 1);
  return used_ + std::min(padding, whole_.payload.front().size() - used_);
}

Operation* SharedBuffer::divide(std::size_t size) noexcept {
  if (size > space() && used_ > 0) return nullptr;
  Operation* portion = nullptr;
  try {
    queue_.make_room();
    portion = &queue_.worker()->operations.make_detailed(Operation::Purpose::receive);
    queue_.promise();
  } catch (const std::bad_alloc&) {
    result_ = base::current_code();
    return nullptr;
  }
  const std::size_t start = next_start();
  const base::MutableBytes place = whole_.payload.front().subspan(start, std::min(size, space()));
  used_ = start + place.size();
  empty_messages_ += place.empty() ? 1U : 0U;
  portion->payload = Payload(place);
  portion->listen(*this, start);
  landing_.push_back(*portion->details);
  return portion;
}

void SharedBuffer::on_finished(Operation& portion) noexcept {
  landing_.erase(*portion.details);
  const base::MutableBytes rest = whole_.payload.front().subspan(portion.context());
  const EntryQueue::Entry entry{whole_.context(), portion.completion,
                                rest.first(std::min(rest.size(), portion.completion.size)), true,
                                whole_.details->label};
  queue_.worker()->operations.recycle(portion);
  queue_.keep_promise(entry);
  finish_if_done();
}

void SharedBuffer::cancel_portions(std::error_code reason) noexcept {
  ended_ = false;
  while (const Details* const portion = landing_.first())
    cancel(portion->operation, reason, *queue_.worker());
}

void SharedBuffer::end(std::error_code result) noexcept {
  if (result) result_ = result;
  ended_ = true;
  whole_.stage = Operation::Stage::draining;
  finish_if_done();
}

void SharedBuffer::finish_if_done() noexcept {
  if (!ended_ || !landing_.empty()) return;
  whole_.completion.size = used_;
  queue_.worker()->operations.finish(whole_, result_);
}

}  // namespace headway::protocol
