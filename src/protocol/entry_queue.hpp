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
  void adopt(Operation& operation, std::uint64_t context, std::uint64_t label) noexcept {
    Collector::adopt(operation, context, label);
    operation.flags |= Operation::in_queue;
  }
  // For an entry that comes later, from an operation that was not adopted.
  void promise() noexcept { ++promised_; }
  void keep_promise(const Entry& entry) noexcept {
    --promised_;
    next_entry() = entry;
    note_change();
  }

  // Finishes a plain receive that is in no other queue, and has `describe` write its completion in
  // place: a copy of what was just written would have to wait for the stores.
  template <class Describe>
  static void finish_receive(Operation& receive, Describe describe) noexcept {
    auto& queue = static_cast<EntryQueue&>(*receive.details->listener);
    Completion& completion = queue.begin_entry(receive.context(), receive.details->label);
    completion.error = receive.completion.error;  // A success, which is a call to make.
    describe(completion);
    receive.stage = Operation::Stage::idle;
    queue.let_go(receive);
    queue.note_change();
  }

  // Moves the oldest entries, and if there is none, those that `poll` brings.
  template <class Poll>
  std::size_t take(std::span<Entry> into, Poll poll) noexcept {
    if (entries_.empty()) {
      // A watcher must see each entry in the queue.
      if (!is_watched()) direct_ = into;
      poll();
      const Entry* const end = std::exchange(direct_, {}).data();
      if (end != nullptr) return static_cast<std::size_t>(end - into.data());
    }
    const std::size_t count = std::min(into.size(), entries_.size());
    for (Entry& entry : into.first(count)) {
      entry = entries_.front();
      entries_.pop_front();
    }
    return count;
  }
  [[nodiscard]] std::uint64_t level() const noexcept override { return entries_.size(); }

 private:
  Entry& next_entry() noexcept {
    if (direct_.empty()) return entries_.extend();
    return std::exchange(direct_, direct_.subspan(1)).front();
  }
  Completion& begin_entry(std::uint64_t context, std::uint64_t label) noexcept {
    Entry& entry = next_entry();
    entry.context = context;
    entry.bytes = {};
    entry.more = false;
    entry.label = label;
    return entry.completion;
  }
  void record(const Completion& completion, std::uint64_t context,
              std::uint64_t label) noexcept override {
    begin_entry(context, label) = completion;
  }

  base::Fifo<Entry> entries_;
  std::span<Entry> direct_;  // What is left of the caller's room, while it polls.
  std::size_t promised_ = 0;
};

}  // namespace headway::protocol
