// A fixture for tests that need no second process.
#pragma once

#include "conformance/fixture.hpp"

namespace headway::test {

using Entry = CompletionQueue::Entry;

inline Entry next(CompletionQueue& queue) {
  Entry entry;
  if (queue.wait(one(entry), patience) == 0) throw std::runtime_error("no entry came");
  return entry;
}

inline void expect_entry(CompletionQueue& queue, std::uint64_t context,
                         std::error_code error = {}) {
  const Entry entry = next(queue);
  EXPECT_EQ(entry.context, context);
  EXPECT_EQ(entry.completion.error, error) << context;
  EXPECT_FALSE(entry.more);
}

// Two workers in this process, and a queue of the receiver's.
class TwoWorkers : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    if (IsSkipped()) return;
    worker = Worker(settings);
    sender = Worker(opposite());
    queue = CompletionQueue(worker);
    at = listen(worker);
    peer = join(sender, at);
    back = admit(worker);
  }

  // Sends the pattern that `size` names, and returns once the receiver has heard of it.
  void offer(std::size_t size, Tag tag = 1, const SendOptions& options = {}) {
    peer.send(offered.emplace_back(pattern(size, size)), tag, options).detach();
    sync();
  }

  // Returns once the receiver has heard of all that was sent.
  void sync() {
    send_word(peer, 0, 0);
    receive_word(back, 0);
  }

  // Expects the next entry to be what `offer(size)` sent, at `offset` in `in`.
  void expect_message(std::size_t offset, std::size_t size) {
    const Entry entry = next(queue);
    EXPECT_TRUE(entry.more);
    EXPECT_EQ(entry.completion.error, success);
    EXPECT_EQ(entry.completion.size, size);
    EXPECT_EQ(entry.completion.source, back);
    EXPECT_EQ(entry.bytes.data(), in.begin() + offset) << size;
    EXPECT_EQ(entry.bytes.size(), size);
    EXPECT_TRUE(holds(entry.bytes, size));
  }

  void expect_end(std::size_t used, std::error_code error = {}) {
    const Entry entry = next(queue);
    EXPECT_FALSE(entry.more);
    EXPECT_EQ(entry.completion.error, error);
    EXPECT_EQ(entry.completion.size, used);
    EXPECT_EQ(queue.size() + queue.unfinished(), 0U);
  }

  std::vector<Bytes> offered;
  Bytes in{1_MiB};
  std::array<Entry, 4> batch;
  Worker worker;
  Worker sender;
  CompletionQueue queue{worker};
  std::string at;
  Peer peer;
  Peer back;
};

// The same, with little memory for unreceived messages.
class TwoWorkersOnABudget : public TwoWorkers {
 protected:
  static constexpr std::size_t budget = 64_KiB;

  TwoWorkersOnABudget() { settings.eager_memory = budget; }
};

}  // namespace headway::test
