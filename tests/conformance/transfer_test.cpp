// Bytes arrive intact, whatever their size and shape.
#include "conformance/fixture.hpp"

#include <deque>

namespace headway::test {
namespace {

using Transfer = Conformance;
INSTANTIATE_TEST_SUITE_P(, Transfer, testing::ValuesIn(routes()),
                         testing::PrintToStringParamName());

std::vector<std::size_t> boundary_sizes() {
  std::vector<std::size_t> sizes;
  for (std::size_t size = 0; size <= 600; ++size) sizes.push_back(size);
  for (std::size_t power = 1_KiB; power <= huge / 8; power *= 2) {
    sizes.insert(sizes.end(), {power - 1, power, power + 1});
  }
  return sizes;
}

// Cuts `bytes` into pieces of growing length, with empty ones among them.
template <class Buffer>
std::vector<Buffer> cut_every(std::span<std::byte> bytes, std::size_t step) {
  std::vector<Buffer> pieces{Buffer()};
  for (std::size_t length = 0; !bytes.empty(); length += step) {
    const auto piece = bytes.first(std::min(length, bytes.size()));
    pieces.emplace_back(piece);
    bytes = bytes.subspan(piece.size());
  }
  pieces.emplace_back();
  return pieces;
}

TEST_P(Transfer, CompletionsDescribeTheMessage) {
  pair([](Side& side) {
    for (const std::size_t size : each_protocol) {
      const Bytes out = pattern(size, 1);
      const Bytes in(size + 9);
      const Request sent = side.peer.send(out, size);
      for (const Completion& done : {side.worker.receive(in, size).get(), sent.get()}) {
        EXPECT_EQ(done.size, size);
        EXPECT_EQ(done.tag, size);
        EXPECT_EQ(done.source, side.peer);
        EXPECT_EQ(done.immediate, std::nullopt);
        EXPECT_EQ(done.message(), "");
      }
    }
  });
}

TEST_P(Transfer, BoundarySizesReachPostedReceives) {
  pair([](Side& side) {
    for (const std::size_t size : boundary_sizes()) {
      const Bytes out = pattern(size, size);
      const Bytes in(size + 33);
      const Request received = side.peer.receive(in.from(1), 1);
      side.other.meet();
      side.peer.send(out, 1).get();
      ASSERT_EQ(received.get().size, size);
      ASSERT_TRUE(holds(in.from(1).first(size), size));
      ASSERT_TRUE(untouched(in.first(1)) && untouched(in.from(size + 1))) << size;
    }
  });
}

TEST_P(Transfer, BoundarySizesWaitForLateReceives) {
  pair([](Side& side) {
    std::deque<Bytes> out;
    std::vector<Request> sent;
    for (const std::size_t size : boundary_sizes()) {
      sent.push_back(side.peer.send(out.emplace_back(pattern(size, size)), 1));
    }
    side.sync();
    for (const std::size_t size : boundary_sizes()) {
      const Bytes in(size + 32);
      ASSERT_EQ(side.peer.receive(in, 1).get().size, size);
      ASSERT_TRUE(holds(in.first(size), size));
      ASSERT_TRUE(untouched(in.from(size)));
    }
    EXPECT_EQ(wait_all(sent), success);
  });
}

TEST_P(Transfer, AVeryLargeMessageArrives) {
  const std::size_t size = scaled(huge, 4096_MiB) + 4099;
  pair(
      [&](Side& side) {
        const Bytes in(size);
        EXPECT_EQ(side.peer.receive(in, 1).get().size, size);
        EXPECT_TRUE(holds(in, 5));
      },
      [&](Side& side) {
        const Bytes out = pattern(size, 5);
        EXPECT_EQ(side.peer.send(out, 1).get().size, size);
      });
}

// Small integers look like lengths and sequence numbers, so a ring that mistakes old payload for a
// header after wrapping delivers a message that was never sent.
TEST_P(Transfer, MixedSizesOfSmallIntegersSurviveRingWraps) {
  pair([](Side& side) {
    std::mt19937 random(7);
    constexpr std::array<std::size_t, 6> most_words{4, 5, 20, 100, 1000, 20'000};
    std::vector<std::uint32_t> numbers(40'000);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] = static_cast<std::uint32_t>(i % 3 == 0 ? random() % 4 : random() % 2048);
    }
    for (int round = 0; round < trimmed(15, scaled(150, 3000)); ++round) {
      std::vector<std::span<const std::uint32_t>> messages(1 + random() % 64);
      std::vector<Request> sent;
      for (auto& message : messages) {
        const std::size_t word_limit = most_words.at(random() % most_words.size());
        const std::size_t count = random() % (word_limit + 1);
        message = std::span(numbers).subspan(random() % 20'000, count);
        sent.push_back(side.peer.send(message, count % 5));
      }
      for (const auto& message : messages) {
        std::vector<std::uint32_t> in(message.size());
        const Completion done = side.peer.receive(in, 0, {.mask = any_tag}).get();
        ASSERT_EQ(done.size, message.size_bytes());
        ASSERT_EQ(done.tag, message.size() % 5);
        ASSERT_TRUE(std::equal(in.begin(), in.end(), message.data()));
      }
      ASSERT_EQ(wait_all(sent), success);
    }
  });
}

TEST_P(Transfer, ConcurrentLargeMessagesKeepTheirOwnBytes) {
  pair([](Side& side) {
    constexpr std::size_t count = 12;
    std::deque<Bytes> out;
    std::deque<Bytes> in;
    std::vector<Request> requests;
    for (Tag tag = 0; tag < count; ++tag) {
      requests.push_back(side.peer.send(out.emplace_back(pattern(700_KiB + tag, tag)), tag));
      in.emplace_back(700_KiB + tag);
    }
    for (Tag tag = count; tag-- > 0;) requests.push_back(side.peer.receive(in[tag], tag));
    ASSERT_EQ(wait_all(requests), success);
    for (Tag tag = 0; tag < count; ++tag) EXPECT_TRUE(holds(in[tag], tag));
  });
}

TEST_P(Transfer, ACompletedSendNoLongerReadsItsBuffer) {
  pair(
      [](Side& side) {
        side.other.hear();
        for (std::uint64_t round = 0; round < 200; ++round) {
          const Bytes in(each_protocol.at(round % each_protocol.size()));
          side.peer.receive(in, 1).get();
          ASSERT_TRUE(holds(in, round));
        }
      },
      [](Side& side) {
        side.other.tell();
        const Bytes out(each_protocol.back());
        for (std::uint64_t round = 0; round < 200; ++round) {
          const auto message = out.first(each_protocol.at(round % each_protocol.size()));
          fill(message, round);
          side.peer.send(message, 1).get();
          wipe(message);
        }
      });
}

TEST_P(Transfer, RangesOfAnyTrivialTypeAreBuffers) {
  pair([](Side& side) {
    const std::string text = "headway";
    const std::vector<double> numbers{1.5, -2.25, 1e300};
    side.peer.send(text, 1).get();
    side.peer.send(numbers, 2).get();

    std::array<char, 7> letters{};
    std::vector<double> copy(3);
    side.peer.receive(std::as_writable_bytes(std::span(letters)), 1).get();
    EXPECT_EQ(side.peer.receive(copy, 2).get().size, 3 * sizeof(double));
    EXPECT_EQ(std::string(letters.begin(), letters.end()), text);
    EXPECT_EQ(copy, numbers);
  });
}

TEST_P(Transfer, GatherAndScatterListsNeedNotAgree) {
  pair([](Side& side) {
    for (const std::size_t size : {0_KiB, std::size_t{13}, 1_KiB, eager_limit, 3_MiB}) {
      for (const bool posted_first : {true, false}) {
        const Bytes out = pattern(size, size);
        const Bytes in(size);
        Request received;
        // Each list is a temporary, since Headway copies it. At 3 MiB it is longer than IOV_MAX.
        if (posted_first) received = side.peer.receive_scatter(cut_every<ReceiveBuffer>(in, 3), 1);
        side.sync();
        const Request sent = side.peer.send_gather(cut_every<SendBuffer>(out, 1), 1);
        side.sync();
        if (!posted_first)
          received = side.worker.receive_scatter(cut_every<ReceiveBuffer>(in, 7), 1);
        EXPECT_EQ(received.get().size, size);
        EXPECT_TRUE(holds(in, size));
        EXPECT_EQ(sent.get().size, size);
      }
    }
  });
}

TEST_P(Transfer, PiecesJoinInListOrder) {
  pair([](Side& side) {
    for (const std::size_t size : each_protocol) {
      const Bytes head = pattern(size, 1);
      const Bytes tail = pattern(3, 2);
      const Bytes in(size + 3);
      const Request sent = side.peer.send_gather({head, tail}, 1, {.immediate = 9});
      EXPECT_EQ(side.peer.receive_scatter({in.from(3), in.first(3)}, 1).get().immediate, 9U);
      EXPECT_TRUE(holds(in.from(3), 1));
      EXPECT_TRUE(holds(in.first(3), 2));
      sent.get();
    }
    side.peer.send_gather(std::span<const SendBuffer>(), 2).get();
    EXPECT_EQ(side.peer.receive_scatter(std::span<const ReceiveBuffer>(), 2).get().size, 0U);
  });
}

void expect_truncation(Side& side, std::size_t size, std::size_t room, bool posted_first) {
  SCOPED_TRACE(testing::Message() << size << " into " << room << ", posted " << posted_first);
  const Bytes out = pattern(size, size);
  const Bytes in(size);
  Request received;
  if (posted_first) received = side.peer.receive(in.first(room), 1);
  side.sync();
  const Request sent = side.peer.send(out, 1);
  side.sync();
  if (!posted_first) received = side.peer.receive(in.first(room), 1);

  const Completion done = received.wait();
  EXPECT_EQ(done.error, Errc::truncated);
  EXPECT_EQ(done.error, std::errc::message_size);
  EXPECT_EQ(done.size, size);
  EXPECT_EQ(done.source, side.peer);
  EXPECT_TRUE(holds(in.first(room), size));
  EXPECT_TRUE(untouched(in.from(room)));
  EXPECT_EQ(sent.wait().error, success);
}

TEST_P(Transfer, TruncationFillsTheBufferAndReportsTheRealSize) {
  pair([](Side& side) {
    for (const std::size_t size : each_protocol) {
      for (const std::size_t room : {std::size_t{0}, size / 2, size - 1}) {
        expect_truncation(side, size, room, true);
        expect_truncation(side, size, room, false);
      }
    }
  });
}

TEST_P(Transfer, TruncationAppliesToScatterLists) {
  pair([](Side& side) {
    for (const std::size_t size : each_protocol) {
      const Bytes out = pattern(size, 1);
      const Bytes in(size);
      const Request sent = side.peer.send(out, 1);
      const Completion done =
          side.peer.receive_scatter(cut_every<ReceiveBuffer>(in.first(size - 3), 2), 1).wait();
      EXPECT_EQ(done.error, Errc::truncated);
      EXPECT_EQ(done.size, size);
      EXPECT_TRUE(holds(in.first(size - 3), 1));
      EXPECT_TRUE(untouched(in.from(size - 3)));
      sent.get();
    }
  });
}

TEST_P(Transfer, ImmediateDataTravelsBesideAnyPayload) {
  pair([](Side& side) {
    using Immediate = std::optional<std::uint64_t>;
    for (const std::size_t size :
         std::array<std::size_t, 7>{0, 8, 9, 16, 300, eager_limit, 1_MiB}) {
      for (const Immediate immediate : {Immediate(0), Immediate(~0ULL), Immediate()}) {
        const Bytes out = pattern(size, 1);
        const Bytes early(size);
        const Bytes late(size);
        const Request posted = side.peer.receive(early, 1);
        side.sync();
        const std::array sent{side.peer.send(out, 1, {.immediate = immediate}),
                              side.peer.send(out, 2, {.immediate = immediate})};
        EXPECT_EQ(posted.get().immediate, immediate);
        EXPECT_EQ(side.peer.probe(2).get().immediate, immediate);
        EXPECT_EQ(side.peer.receive(late, 2).get().immediate, immediate);
        EXPECT_TRUE(holds(early, 1) && holds(late, 1));
        EXPECT_EQ(wait_all(sent), success);
      }
    }
  });
}

TEST_P(Transfer, OnlyLargeAndSynchronousSendsWaitForTheirReceive) {
  pair([](Side& side) {
    const Bytes out = pattern(eager_limit + 1, 1);
    side.peer.send(out.first(eager_limit), 1).get();
    const std::array waiting{side.peer.send({}, 2, {.synchronous = true}),
                             side.peer.send(out.first(8), 3, {.synchronous = true}),
                             side.peer.send(out, 4)};
    side.sync();
    side.peer.probe(3).get();  // Looking is not matching.
    side.sync();
    for (const Request& request : waiting) EXPECT_FALSE(request.test());
    EXPECT_EQ(side.peer.statistics().unmatched_sends, waiting.size());
    side.other.meet();

    for (const Tag tag : {4U, 3U, 2U, 1U}) {
      const Bytes in(out.size());
      EXPECT_TRUE(holds(in.first(side.peer.receive(in, tag).get().size), 1));
    }
    EXPECT_EQ(wait_all(waiting), success);
    EXPECT_EQ(side.peer.statistics().unmatched_sends, 0U);
  });
}

TEST_P(Transfer, AWorkerSendsToItself) {
  Worker worker(settings);
  const Peer self = worker.connect(worker.address());
  for (const std::size_t size : {0_KiB, 1_KiB, eager_limit, 3_MiB}) {
    const Bytes out = pattern(size, size);
    const Bytes early(size);
    const Bytes late(size);
    const std::array requests{self.receive(early, 1), self.send(out, 1), self.send(out, 2),
                              worker.receive(late, 2)};
    ASSERT_EQ(wait_all(requests), success);
    EXPECT_TRUE(holds(early, size) && holds(late, size));
    EXPECT_EQ(requests.back().get().source, self);
  }
  EXPECT_EQ(worker.connect(worker.address()), self);
  EXPECT_EQ(worker.close().wait().error, success);
}

TEST_P(Transfer, AWorkerConnectsToItsOwnListener) {
  Worker worker(settings);
  const Peer outward = join(worker, listen(worker));
  const Peer inward = admit(worker);
  EXPECT_NE(outward, inward);
  send_word(outward, 5, 1);
  send_word(inward, 6, 1);
  EXPECT_EQ(receive_word(outward, 1), 6U);
  EXPECT_EQ(receive_word(inward, 1), 5U);
}

}  // namespace
}  // namespace headway::test
