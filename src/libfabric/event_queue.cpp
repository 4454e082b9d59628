#include "event_queue.hpp"

#include <algorithm>

namespace headway::libfabric {

EventQueue::EventQueue(Fabric& fabric, const fi_eq_attr& attributes, void* context)
    : Object(std::type_identity<EventQueue>{}, FI_CLASS_EQ, context),
      fabric_(fabric),
      descriptor_(attributes.wait_obj),
      error_text_(fabric.has_long_structures()) {
  static constinit fi_ops_eq table{.size = sizeof table,
                                   .read = slot<&EventQueue::read>,
                                   .readerr = slot<&EventQueue::read_error>,
                                   .write = slot<&EventQueue::write>,
                                   .sread = slot<&EventQueue::wait>,
                                   .strerror = ErrorText::explain};
  allow_flags(attributes.flags, FI_WRITE | FI_AFFINITY);
  ops = &table;
}

void EventQueue::add(std::uint32_t kind, std::span<const std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  events_.push_back({kind, {bytes.begin(), bytes.end()}});
  note_change();
}

void EventQueue::add_error(struct fid& about, int code, std::string text) {
  const std::scoped_lock lock(mutex_);
  failures_.push_back({&about, about.context, code, std::move(text)});
  note_change();
}

void EventQueue::note_change() noexcept {
  if (empty()) return descriptor_.clear();
  descriptor_.raise();
  changed_.notify_all();
}

bool EventQueue::may_sleep() {
  descriptor_.require();
  const std::scoped_lock lock(mutex_);
  return empty();
}

ssize_t EventQueue::read(std::uint32_t* kind, void* buffer, std::size_t size, std::uint64_t flags) {
  return wait(kind, buffer, size, 0, flags);
}

ssize_t EventQueue::wait(std::uint32_t* kind, void* buffer, std::size_t size, int timeout,
                         std::uint64_t flags) {
  allow_flags(flags, FI_PEEK);
  std::unique_lock lock(mutex_);
  const auto ready = [this] { return !empty(); };
  if (timeout < 0) changed_.wait(lock, ready);
  if (timeout > 0) changed_.wait_for(lock, std::chrono::milliseconds(timeout), ready);
  if (!failures_.empty()) return -FI_EAVAIL;
  if (events_.empty()) return -FI_EAGAIN;

  const Event& event = events_.front();
  if (size < event.bytes.size()) return -FI_ETOOSMALL;
  required(kind) = event.kind;
  std::ranges::copy(event.bytes, &required(static_cast<std::byte*>(buffer)));
  const ssize_t written = std::ssize(event.bytes);
  if ((flags & FI_PEEK) == 0) events_.pop_front();
  note_change();
  return written;
}

ssize_t EventQueue::read_error(fi_eq_err_entry* entry, std::uint64_t flags) {
  allow_flags(flags, FI_PEEK);
  fi_eq_err_entry& result = required(entry);
  const std::scoped_lock lock(mutex_);
  if (failures_.empty()) return -FI_EAGAIN;
  const Failure& failure = failures_.front();
  result.fid = failure.about;
  result.context = failure.context;
  result.data = 0;
  result.err = result.prov_errno = failure.code;
  error_text_.give(failure.text, result);
  if ((flags & FI_PEEK) == 0) failures_.pop_front();
  note_change();
  return sizeof result;
}

ssize_t EventQueue::write(std::uint32_t kind, const void* buffer, std::size_t size,
                          std::uint64_t flags) {
  allow_flags(flags, 0);
  add(kind, {&required(static_cast<const std::byte*>(buffer)), size});
  return static_cast<ssize_t>(size);
}

}  // namespace headway::libfabric
