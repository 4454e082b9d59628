// Order between accesses that the adapter carries out and those that the owner's worker does.
#include "verbs/transfer.hpp"

#include <cstring>
#include <optional>

namespace headway::test {
namespace {

// What becomes of the lane while the accesses are on it.
enum class Lane { kept, cancelled, refused };

std::ostream& operator<<(std::ostream& out, Lane lane) {
  return out << std::array{"kept", "cancelled", "refused"}.at(static_cast<std::size_t>(lane));
}

constexpr std::size_t ordered_size = 512_KiB;
constexpr std::size_t last_word = ordered_size - 8;

class Order : public Verbs, public testing::WithParamInterface<Lane> {
 protected:
  void SetUp() override {
    Verbs::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    if (GetParam() != Lane::kept && !in_guest()) GTEST_SKIP() << "this needs the guest's slow link";
    pair_.emplace(near, far);
    peer = pair_->to_far;
    owner = pair_->to_near;
    region_ = pair_->far.register_buffer(memory);
    remote = region_.description();
    fetch_keys(peer, remote);
  }

  // Runs `post` while a put holds up the lane, and then breaks the lane by way of that put.
  void on_lane(const std::function<void()>& post) {
    if (GetParam() == Lane::kept) return post();
    Transfer ahead(*pair_, Way::put, lengthy);
    ahead.start_partly();
    post();
    if (GetParam() == Lane::cancelled) {
      ahead.request.cancel();
    } else {
      ahead.region.deregister();
    }
    EXPECT_EQ(outcome(ahead.request).error,
              GetParam() == Lane::cancelled ? Errc::cancelled : Errc::bad_key);
  }

  [[nodiscard]] std::uint64_t word_at(std::size_t offset) const {
    std::uint64_t word = 0;
    std::memcpy(&word, memory.begin() + offset, sizeof word);
    return word;
  }

  const Bytes memory{ordered_size};
  const Bytes first = pattern(ordered_size, 1);
  const Bytes second = pattern(ordered_size, 2);
  Peer peer;
  Peer owner;
  RemoteRegion remote;

 private:
  std::optional<Pair> pair_;
  Region region_;
};
INSTANTIATE_TEST_SUITE_P(, Order, testing::Values(Lane::kept, Lane::cancelled, Lane::refused),
                         testing::PrintToStringParamName());

// Each step reads or writes the bytes that the step before it reaches last.
TEST_P(Order, FencesHoldBetweenThePaths) {
  const std::uint64_t marker = 7;
  std::uint64_t fetched = 0;
  std::uint64_t expected = 0;
  std::memcpy(&expected, first.begin() + last_word, sizeof expected);
  const Bytes snapshot(ordered_size);
  std::vector<Request> requests;
  on_lane([&] {
    const auto fenced = [&](Request request) {
      requests.push_back(std::move(request));
      peer.fence();
    };
    fenced(peer.put(first, remote, 0));
    fenced(peer.fetch_atomic(fetched, Atomic::swap, remote, last_word, 5));
    fenced(peer.get(snapshot, remote, 0));
    fenced(peer.put(second, remote, 0));
    fenced(peer.put(one(marker), remote, last_word));
  });
  ASSERT_EQ(wait_all(requests, patience), success);
  EXPECT_EQ(fetched, expected);
  EXPECT_TRUE(holds(snapshot.first(last_word), 1));
  std::memcpy(&fetched, snapshot.begin() + last_word, sizeof fetched);
  EXPECT_EQ(fetched, 5U);
  EXPECT_TRUE(holds(memory.first(last_word), 2));
  EXPECT_EQ(word_at(last_word), marker);
}

TEST_P(Order, AFlushWaitsForBothPaths) {
  const std::uint64_t marker = 7;
  Request flushed;
  on_lane([&] {
    peer.put(first.first(last_word), remote, 0).detach();
    peer.put(one(marker), remote, last_word).detach();
    flushed = peer.flush();
  });
  ASSERT_EQ(outcome(flushed).error, success);
  EXPECT_EQ(peek(memory.from(last_word - 8)[0]), first.from(last_word - 8)[0]);
  EXPECT_TRUE(holds(memory.first(last_word), 1));
  EXPECT_EQ(word_at(last_word), marker);
}

TEST_P(Order, NotificationsKeepTheirOrderAndFollowTheirData) {
  // By the adapter, by request, by the adapter through the pools, and by request again.
  constexpr std::array<std::size_t, 4> sizes{300_KiB, 8, 100_KiB, 20_KiB};
  struct Notice {
    Tag tag;
    bool data_was_there;
  };
  const Inbox<Notice> notices;
  std::array<std::size_t, sizes.size()> offsets{};
  for (std::size_t i = 1; i < sizes.size(); ++i) offsets[i] = offsets[i - 1] + sizes[i - 1];
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    owner.receive({}, 0, {.mask = any_tag}).then([=, this](const Completion& end) {
      const std::size_t index = end.tag % sizes.size();
      notices({end.tag, !end.error && holds(memory.from(offsets[index]).first(sizes[index]), 1)});
    });
  }
  std::vector<Request> requests;
  on_lane([&] {
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      requests.push_back(
          peer.put(first.first(sizes[i]), remote, offsets[i], {.notify = Notification{i}}));
    }
  });
  ASSERT_EQ(wait_all(requests, patience), success);
  for (Tag tag = 0; tag < sizes.size(); ++tag) {
    const Notice notice = notices.take();
    EXPECT_EQ(notice.tag, tag);
    EXPECT_TRUE(notice.data_was_there) << "notification " << notice.tag;
  }
  // A put that was done again must not notify again.
  peer.send({}, 9).get();
  EXPECT_EQ(outcome(owner.receive({}, 0, {.mask = any_tag})).tag, 9U);
}

class OrderOfAnIdleOwner : public Verbs {};

TEST_F(OrderOfAnIdleOwner, TheAdapterWaitsAtAFenceForARequest) {
  Pair pair(near, far);
  Transfer put(pair, Way::put, large);
  pair.far.set_progress(Progress::manual);
  const std::uint64_t marker = 7;
  const Request requested = pair.to_far.put(one(marker), put.region.description(), 0);
  pair.to_far.fence();
  put.start();
  const Request flushed = pair.to_far.flush();
  EXPECT_FALSE(flushed.wait_for(10 * moment));
  EXPECT_TRUE(untouched(put.sink));

  pair.far.set_progress(Progress::automatic);
  EXPECT_EQ(outcome(flushed).error, success);
  EXPECT_EQ(outcome(requested).error, success);
  EXPECT_TRUE(put.arrives());
}

}  // namespace
}  // namespace headway::test
