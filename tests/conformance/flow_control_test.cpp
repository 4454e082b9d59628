// A slow receiver holds senders back, and loses nothing.
#include "conformance/fixture.hpp"

#include <algorithm>

namespace headway::test {
namespace {

using FlowControl = Conformance;
INSTANTIATE_TEST_SUITE_P(, FlowControl, testing::ValuesIn(routes()),
                         testing::PrintToStringParamName());

constexpr std::size_t envelope_limit = 65'536;

std::size_t finished(const std::vector<Request>& requests) {
  return static_cast<std::size_t>(std::ranges::count_if(requests, &Request::test));
}

// Offers `count` messages that the peer is not yet receiving, and returns how many it took anyway.
std::size_t offer(Side& side, std::size_t count, const Bytes& out) {
  std::vector<Request> sent;
  for (Tag tag = 0; tag < count; ++tag) sent.push_back(side.peer.send(out, tag));
  side.sync();
  side.sync();
  const std::size_t taken = finished(sent);
  EXPECT_EQ(side.peer.statistics().unmatched_sends, count - taken);
  side.other.meet();
  EXPECT_EQ(wait_all(sent), success);
  return taken;
}

void await_offer(Side& side, std::size_t count) {
  side.sync();
  side.sync();
  side.other.meet();
  EXPECT_GE(side.peer.statistics().unreceived_messages, count);
}

// Takes the last message first: it must not be stuck behind the others.
void accept_offer(Side& side, std::size_t count, const Bytes& in) {
  side.peer.receive(in, count - 1).get();
  for (Tag tag = 0; tag < count - 1; ++tag) {
    wipe(in.first(8));
    ASSERT_EQ(side.peer.receive(in, 0, {.mask = any_tag}).get().tag, tag);
    ASSERT_TRUE(holds(in, 1));
  }
}

TEST_P(FlowControl, ASmallBudgetBoundsWhatIsHeldAndComesBack) {
  const std::size_t count = trimmed(150U, 1000U);
  settings.eager_memory = 256_KiB;
  pair(
      [&](Side& side) {
        const Bytes out = pattern(4_KiB, 1);
        for (int round = 0; round < 3; ++round) {
          const std::size_t taken = offer(side, count, out);
          EXPECT_GT(taken, 0U);
          EXPECT_LE(taken * out.size(), settings.eager_memory);
          side.other.meet();
          side.sync();
        }
      },
      [&](Side& side) {
        const Bytes in(4_KiB);
        for (int round = 0; round < 3; ++round) {
          await_offer(side, count);
          accept_offer(side, count, in);
          side.other.meet();
          side.sync();
        }
      });
}

TEST_P(FlowControl, WithNoBudgetEverySendWaitsForItsReceive) {
  static const std::size_t count = trimmed(30U, 200U);
  settings.eager_memory = 0;
  pair(
      [](Side& side) {
        for (const std::size_t size : each_protocol) {
          EXPECT_EQ(offer(side, count, pattern(size, 1)), 0U) << size;
        }
      },
      [](Side& side) {
        for (const std::size_t size : each_protocol) {
          await_offer(side, count);
          accept_offer(side, count, Bytes(size));
        }
      });
}

TEST_P(FlowControl, AFloodDoesNotGrowTheReceiver) {
  const std::size_t count = scaled(128_MiB, 1024_MiB) / eager_limit;
  pair(
      [&](Side& side) {
        const Bytes in(eager_limit);
        const std::size_t before = resident_bytes();
        side.other.meet();
        await_offer(side, count);
        // A sanitizer's shadow memory counts as resident; the sender's check holds there too.
        EXPECT_TRUE(sanitized || resident_bytes() < before + 32_MiB) << resident_bytes() - before;
        accept_offer(side, count, in);
      },
      [&](Side& side) {
        side.other.meet();
        EXPECT_LE(offer(side, count, pattern(eager_limit, 1)) * eager_limit, settings.eager_memory);
      });
}

TEST_P(FlowControl, AllPeersShareOneBudget) {
  constexpr std::size_t peers = 8;
  constexpr std::size_t each = 100;
  settings.eager_memory = 512_KiB;
  Worker worker(settings);
  const Bytes buffer = pattern(8_KiB, 1);
  if (Process* parent = Process::parent()) {
    const std::string at = parent->hear();
    std::vector<Request> sent;
    for (std::size_t i = 0; i < peers; ++i) {
      const Peer peer = join(worker, at);
      for (std::size_t j = 0; j < each; ++j) sent.push_back(peer.send(buffer, 1));
      peer.send({}, 2, {.synchronous = true}).get();
    }
    EXPECT_LE(finished(sent) * buffer.size(), settings.eager_memory);
    parent->tell();
    EXPECT_EQ(wait_all(sent), success);
    return;
  }
  const Process child = Process::spawn();
  child.tell(listen(worker));
  for (std::size_t i = 0; i < peers; ++i) admit(worker).receive({}, 2).get();
  child.hear();
  for (std::size_t i = 0; i < peers * each; ++i) {
    wipe(buffer);
    worker.receive(buffer, 1).get();
    ASSERT_TRUE(holds(buffer, 1));
  }
}

TEST_P(FlowControl, PastTheEnvelopeLimitSendsWaitAndTheStatisticsSaySo) {
  static constexpr std::size_t extra = 100;
  settings.eager_memory = 0;
  pair(
      [](Side& side) {
        static constexpr std::uint64_t word = 5;
        std::vector<Request> sent;
        for (Tag tag = 0; tag < envelope_limit + extra; ++tag) {
          sent.push_back(side.peer.send(one(word), tag));
        }
        side.other.hear();
        const PeerStatistics full = side.peer.statistics();
        EXPECT_TRUE(full.at_envelope_limit);
        EXPECT_EQ(full.unmatched_sends, envelope_limit);
        EXPECT_EQ(full.queued_sends, extra);
        EXPECT_EQ(receive_word(side.peer, 1), 6U) << "the other direction still flows";
        side.other.tell();
        EXPECT_EQ(wait_all(sent), success);
        EXPECT_FALSE(side.peer.statistics().at_envelope_limit);
      },
      [](Side& side) {
        side.peer.probe(envelope_limit - 1).get();
        EXPECT_FALSE(side.peer.probe(envelope_limit).wait_for(moment));
        EXPECT_EQ(side.peer.statistics().unreceived_messages, envelope_limit);
        side.other.tell();
        send_word(side.peer, 6, 1);
        side.other.hear();

        std::vector<std::uint64_t> words(envelope_limit + extra);
        std::vector<Request> received;
        received.reserve(words.size());
        for (std::uint64_t& word : words) {
          received.push_back(side.peer.receive(one(word), 0, {.mask = any_tag}));
        }
        for (Tag tag = 0; tag < words.size(); ++tag) {
          ASSERT_EQ(received[tag].get().tag, tag);
          ASSERT_EQ(words[tag], 5U);
        }
      });
}

// A leak of one credit for each would use them all up.
TEST_P(FlowControl, WithdrawnAndDiscardedMessagesReturnTheirCredit) {
  settings.eager_memory = 256_KiB;
  pair(
      [](Side& side) {
        for (std::size_t i = 0; i < envelope_limit + 100; ++i) {
          side.peer.send({}, 1, {.synchronous = true}).cancel();
          if (i % 1000 == 0) side.sync();
        }
        const Bytes out(4_KiB);
        for (int i = 0; i < 500; ++i) side.peer.send(out, 2).get();
        side.sync();
        side.sync();
        EXPECT_TRUE(side.peer.send(out, 3).wait_for(patience));
      },
      [](Side& side) {
        for (std::size_t i = 0; i < envelope_limit + 100; i += 1000) side.sync();
        Message message;
        for (int i = 0; i < 500; ++i) side.peer.claim(message, 2).get();
        message = {};
        side.sync();
        EXPECT_FALSE(side.peer.try_probe(1));
        side.sync();
      });
}

TEST_P(FlowControl, SendsQueueBehindAStoppedReceiverInOrder) {
  constexpr std::uint64_t count = 30'000;
  pair(
      [](Side& side) {
        side.other.stop();
        const Bytes out = pattern(1_KiB, 1);
        std::vector<Request> sent;
        for (Tag tag = 0; tag < count; ++tag)
          sent.push_back(side.peer.send(out.first(tag % 1000), tag));
        EXPECT_FALSE(sent.back().test());
        side.other.resume();
        EXPECT_EQ(wait_all(sent), success);
        EXPECT_EQ(side.peer.statistics().queued_sends, 0U);
      },
      [](Side& side) {
        const Bytes in(1_KiB);
        for (Tag tag = 0; tag < count; ++tag) {
          const Completion done = side.peer.receive(in, 0, {.mask = any_tag}).get();
          ASSERT_EQ(done.tag, tag);
          ASSERT_EQ(done.size, tag % 1000);
          ASSERT_TRUE(holds(in.first(done.size), 1));
        }
      });
}

TEST_P(FlowControl, BudgetThatIdlePeersHoldIsRecalledForOneThatNeedsIt) {
  settings.eager_memory = 1_MiB;
  Worker receiver(settings);
  const std::string at = listen(receiver);
  Worker senders(opposite());
  const Bytes out(eager_limit);
  Bytes in(eager_limit);
  // Each takes a share for one large message, and keeps it when that has been received.
  for (int number = 0; number < 40; ++number) {
    const Peer peer = join(senders, at);
    admit(receiver);
    {
      const Stall stall(receiver);  // Or it would soon give up on a recall.
      const Request sent = peer.send(out, 1);
      ASSERT_TRUE(eventually([&] {
        receiver.progress();
        return sent.test();
      })) << "peer "
          << number << " waits for a match";
    }
    ASSERT_EQ(receiver.receive(in, 1).wait().error, success);
  }
}

}  // namespace
}  // namespace headway::test
