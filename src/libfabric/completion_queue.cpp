#include "completion_queue.hpp"

#include <algorithm>

#include "idling.hpp"

namespace headway::libfabric {
namespace {

// A program that always finds its own sends' entries here must still hear of its receives.
constexpr unsigned reads_per_collection = 16;

}  // namespace

template <class Format>
fi_ops_cq* CompletionQueue::table_for() noexcept {
  static constinit fi_ops_cq table{.size = sizeof table,
                                   .read = slot<&CompletionQueue::read<Format>>,
                                   .readfrom = slot<&CompletionQueue::read_from<Format>>,
                                   .readerr = slot<&CompletionQueue::read_error>,
                                   .sread = slot<&CompletionQueue::wait<Format>>,
                                   .sreadfrom = slot<&CompletionQueue::wait_from<Format>>,
                                   .signal = slot<&CompletionQueue::signal>,
                                   .strerror = ErrorText::explain};
  return &table;
}

CompletionQueue::CompletionQueue(Domain& domain, fi_cq_attr& attributes, void* context)
    : Object(std::type_identity<CompletionQueue>{}, FI_CLASS_CQ, context),
      domain_(domain),
      router_(domain.router()),
      has_threshold_(attributes.wait_cond == FI_CQ_COND_THRESHOLD),
      descriptor_(attributes.wait_obj),
      error_text_(domain.fabric().has_long_structures()) {
  allow_flags(attributes.flags, FI_AFFINITY);
  switch (attributes.format) {
    case FI_CQ_FORMAT_UNSPEC: attributes.format = FI_CQ_FORMAT_CONTEXT; [[fallthrough]];
    case FI_CQ_FORMAT_CONTEXT: ops = table_for<fi_cq_entry>(); break;
    case FI_CQ_FORMAT_MSG: ops = table_for<fi_cq_msg_entry>(); break;
    case FI_CQ_FORMAT_DATA: ops = table_for<fi_cq_data_entry>(); break;
    case FI_CQ_FORMAT_TAGGED: ops = table_for<fi_cq_tagged_entry>(); break;
    default: refuse(FI_ENOSYS, "the format of the completion queue is unknown");
  }
}

CompletionQueue::~CompletionQueue() { router_.forget(descriptor_); }

[[gnu::noinline]] bool CompletionQueue::make_room() noexcept {
  if (begin_ > results_.size() / 2) {
    std::shift_left(results_.begin(), results_.end(), static_cast<std::ptrdiff_t>(begin_));
    end_ -= std::exchange(begin_, 0);
    return true;
  }
  try {
    results_.resize(std::max<std::size_t>(2 * results_.size(), 64));
    return true;
  } catch (const std::bad_alloc&) {
    overrun_ = true;
    return false;
  }
}

void CompletionQueue::pop(std::size_t count) noexcept {
  begin_ += count;
  if (begin_ == end_) begin_ = end_ = 0;
}

void CompletionQueue::add_failure(const fi_cq_tagged_entry& entry,
                                  const Completion& completion) noexcept {
  if (end_ == results_.size() && !make_room()) return;
  try {
    const bool truncated = completion.error == Errc::truncated;
    failures_.push_back({code_of(completion.error), truncated ? completion.size - entry.len : 0,
                         completion.message()});
    results_[end_++] = {entry, FI_ADDR_NOTAVAIL, true};
  } catch (const std::bad_alloc&) {
    overrun_ = true;
  }
}

template <class Format>
inline ssize_t CompletionQueue::take(void* buffer, std::size_t count, fi_addr_t* sources) noexcept {
  if (begin_ == end_) return overrun_ ? -FI_EAVAIL : -FI_EAGAIN;
  const std::span waiting(&results_[begin_], std::min(count, end_ - begin_));
  if (results_[begin_].failed) return -FI_EAVAIL;
  std::size_t taken = 0;
  for (; taken < waiting.size() && !waiting[taken].failed; ++taken) {
    store(static_cast<Format*>(buffer)[taken], waiting[taken].entry);
    if (sources != nullptr) sources[taken] = waiting[taken].source;
  }
  pop(taken);
  return static_cast<ssize_t>(taken);
}

inline bool CompletionQueue::should_collect(std::size_t count) noexcept {
  if (count == 0) return true;
  if (begin_ != end_) return ++reads_ % reads_per_collection == 0;
  // MPIs read until there is nothing. Giving them that with no poll lets them answer, or post more
  // receives, while the sender goes on.
  return !std::exchange(just_received_, false) || router_.queue().size() > 0;
}

template <class Format>
[[gnu::always_inline]] inline ssize_t CompletionQueue::read_from(void* buffer, std::size_t count,
                                                                 fi_addr_t* sources) {
  ssize_t result = 0;
  {
    const std::scoped_lock held(router_.lock());
    std::size_t taken = 0;
    if (should_collect(count)) {
      router_.collect_for(*this, [&](const fi_cq_tagged_entry& entry) {
        if (taken == count || end_ != 0 || sources != nullptr) return false;
        store(static_cast<Format*>(buffer)[taken++], entry);
        return true;
      });
      just_received_ = taken > 0;
    }
    result = taken > 0 ? static_cast<ssize_t>(taken) : take<Format>(buffer, count, sources);
  }
  Idling::note_poll(result != -FI_EAGAIN);
  return result;
}

template <class Format>
ssize_t CompletionQueue::wait_from(void* buffer, std::size_t count, fi_addr_t* sources,
                                   const void* condition, int timeout) {
  const std::size_t threshold =
      has_threshold_ && condition != nullptr ? *static_cast<const std::size_t*>(condition) : 1;
  const std::size_t wanted = std::max<std::size_t>(std::min(threshold, count), 1);
  ssize_t result = 0;
  std::optional<std::uint64_t> signals_before;
  const bool ready = router_.wait(deadline_in(timeout), [&] {
    if (!signals_before) signals_before = signals_heard_;
    const bool signalled = signals_ != *signals_before;
    if (end_ - begin_ < wanted && !has_error() && !signalled) return false;
    result = take<Format>(buffer, count, sources);
    if (result == -FI_EAGAIN) signals_heard_ = signals_;
    return true;
  });
  if (ready) return result;
  const std::scoped_lock held(router_.lock());
  return take<Format>(buffer, count, sources);
}

ssize_t CompletionQueue::read_error(fi_cq_err_entry* entry, std::uint64_t flags) {
  allow_flags(flags, 0);
  fi_cq_err_entry& error = required(entry);
  const std::scoped_lock held(router_.lock());
  if (!has_error()) router_.collect();
  if (!has_error()) return -FI_EAGAIN;

  Failure failure{FI_EOVERRUN, 0, "out of memory"};
  fi_cq_tagged_entry found{};
  if (failures_.empty()) {
    overrun_ = false;
  } else {
    const std::span waiting = std::span(results_).first(end_).subspan(begin_);
    const auto first = std::ranges::find(waiting, true, &Result::failed);
    found = first->entry;
    std::shift_right(waiting.begin(), first + 1, 1);
    pop(1);
    failure = std::move(failures_.front());
    failures_.pop_front();
  }
  store(error, found);
  error.olen = failure.excess;
  error.err = error.prov_errno = failure.code;
  error_text_.give(failure.text, error);
  return 1;
}

int CompletionQueue::signal() {
  const std::scoped_lock held(router_.lock());
  router_.stir();
  ++signals_;
  return 0;
}

bool CompletionQueue::may_sleep() {
  return router_.may_sleep(descriptor_, [this] {
    return std::exchange(signals_heard_, signals_) != signals_ || begin_ != end_ || overrun_;
  });
}

}  // namespace headway::libfabric
