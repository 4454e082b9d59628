#pragma once

#include <headway/completion_queue.hpp>

#include <algorithm>
#include <span>

#include "base/fifo.hpp"
#include "protocol/collector.hpp"

namespace headway::protocol {

// What a completion queue holds. Room for an entry is made before its operation is taken, so it
// cannot overflow.
class EntryQueue : public Collector {
 public:
  using Entry = CompletionQueue::Entry;

  // Before each `adopt`, `add_result` or `promise`. Throws bad_alloc.
  void make_room() { entries_.make_room(unfinished() + promised_ + 1); }
  [[nodiscard]] bool has_room() const noexcept {
    return entries_.has_room(unfinished() + promised_ + 1);
  }
  // For an entry that comes later, from an operation that was not adopted.
  void promise() noexcept { ++promised_; }
  void keep_promise(const Entry& entry) noexcept {
    --promised_;
    entries_.push_back(entry);
    note_change();
  }

  std::size_t take(std::span<Entry> into) noexcept {
    const std::size_t count = std::min(into.size(), entries_.size());
    for (Entry& entry : into.first(count)) {
      entry = entries_.front();
      entries_.pop_front();
    }
    return count;
  }
  [[nodiscard]] std::uint64_t level() const noexcept override { return entries_.size(); }

 private:
  void record(const Completion& completion, std::uint64_t context,
              std::uint64_t label) noexcept override {
    entries_.push_back({.context = context, .completion = completion, .label = label});
  }

  base::Fifo<Entry> entries_;
  std::size_t promised_ = 0;
};

}  // namespace headway::protocol
