// Accesses that are refused.
#include "conformance/regions.hpp"

#include <bit>
#include <random>

namespace headway::test {
namespace {

constexpr std::uint64_t most = ~std::uint64_t{0};

using AccessFault = Conformance;
INSTANTIATE_TEST_SUITE_P(, AccessFault, testing::ValuesIn(routes()),
                         testing::PrintToStringParamName());

// Both sides call this, once their refused accesses have ended.
void expect_unharmed(Side& side, const Owned& mine, const RemoteRegion& theirs) {
  side.sync();
  EXPECT_TRUE(mine.all_blank());
  side.sync();
  put_word(side.peer, 5, theirs);
  EXPECT_EQ(get_word(side.peer, theirs), 5U);
  put_word(side.peer, blank_word, theirs);
}

TEST_P(AccessFault, AWrongKey) {
  pair([](Side& side) {
    const Bytes large = pattern(300_KiB, 1);
    each_region(side, large.size(), [&](Owned& mine, const RemoteRegion& theirs) {
      for (const RemoteRegion& wrong :
           {RemoteRegion(), RemoteRegion(0), RemoteRegion(theirs.key() ^ 1U),
            RemoteRegion(theirs.key() ^ ~(most >> 1U)), mine.region.description()}) {
        expect_refused(side.peer, wrong, 0, Errc::bad_key);
        EXPECT_EQ(side.peer.put({}, wrong, 0).wait().error, Errc::bad_key);
        EXPECT_EQ(side.peer.put(large, wrong, 0).wait().error, Errc::bad_key);
        EXPECT_EQ(side.peer.get(large, wrong, 0).wait().error, Errc::bad_key);
      }
      expect_unharmed(side, mine, theirs);
    });
    EXPECT_TRUE(holds(large, 1));
  });
}

TEST_P(AccessFault, AStaleDescriptionNeverNamesTheKeysNextRegion) {
  pair([](Side& side) {
    const RemoteRegion by_key(7);
    std::vector<RemoteRegion> stale;
    // Each kind follows each.
    for (const std::size_t kind : {0U, 0U, 1U, 1U, 2U, 2U, 0U, 2U, 1U, 0U}) {
      Owned mine(side.worker, each_backing.at(kind), 64, {.key = by_key.key()});
      const RemoteRegion theirs = trade(side.peer, mine.region);
      for (const RemoteRegion& old : stale) expect_refused(side.peer, old, 0, Errc::bad_key);
      expect_unharmed(side, mine, by_key);
      put_word(side.peer, 6, by_key);
      EXPECT_EQ(get_word(side.peer, theirs), 6U);
      side.sync();
      EXPECT_EQ(mine.word(0).load(), 6U);

      // The user learns of it by no message.
      mine.region.deregister();
      side.other.meet();
      expect_refused(side.peer, theirs, 0, Errc::bad_key);
      // Otherwise, whatever it has noted of the key lives on into the next round.
      if (stale.size() % 3 == 0) expect_refused(side.peer, by_key, 0, Errc::bad_key);
      stale.push_back(theirs);
      side.other.meet();
    }
  });
}

TEST_P(AccessFault, ADescriptionGoesStaleThoughItsRandomKeyIsChosenAgain) {
  pair([](Side& side) {
    for (const Backing backing : each_backing) {
      SCOPED_TRACE(backing);
      Owned first(side.worker, backing, 8);
      const RegionKey key = first.region.key();
      const RemoteRegion stale = trade(side.peer, first.region);
      put_word(side.peer, 5, stale);
      side.sync();
      first.region.deregister();
      const Owned second(side.worker, backing, 8, {.key = key});
      side.sync();
      expect_refused(side.peer, stale, 0, Errc::bad_key);
      expect_unharmed(side, second, RemoteRegion(stale.key()));
      side.sync();
    }
  });
}

TEST_P(AccessFault, AKeyMeansNothingToAnotherPeer) {
  Worker user(opposite());
  std::array owners{Worker(settings), Worker(settings)};
  const std::array regions{owners[0].allocate(8, {.key = 1}), owners[1].allocate(8, {.key = 1})};
  const std::array peers{join(user, listen(owners[0])), join(user, listen(owners[1]))};
  for (const std::size_t i : {0U, 1U, 0U, 1U}) put_word(peers.at(i), i + 5, RemoteRegion(1));
  for (const std::size_t i : {0U, 1U}) {
    EXPECT_EQ(get_word(peers.at(i), regions.at(i).description()), i + 5);
    expect_refused(peers.at(1 - i), regions.at(i).description(), 0, Errc::bad_key);
  }
}

TEST_P(AccessFault, ARangePastTheEndOrThatWrapsRound) {
  pair([](Side& side) {
    // Its last page has room to spare.
    constexpr std::size_t size = 300_KiB + 4;
    const Bytes large = pattern(size + 1, 1);
    each_region(side, size, [&](Owned& mine, const RemoteRegion& theirs) {
      const Peer peer = side.peer;
      for (const std::uint64_t offset :
           {size - 4, size + 4, 4096_MiB, most / 256 + 1, most / 2 + 1, most - 7}) {
        expect_refused(peer, theirs, offset, Errc::out_of_range);
      }
      for (const std::size_t length : {0_KiB, 1_KiB, 64_KiB + 1, size + 1}) {
        for (const std::uint64_t offset : {size + 1 - length, most, most - length / 2}) {
          EXPECT_EQ(peer.put(large.first(length), theirs, offset).wait().error, Errc::out_of_range)
              << length << " bytes at " << offset;
          EXPECT_EQ(peer.get(large.first(length), theirs, offset).wait().error, Errc::out_of_range)
              << length << " bytes at " << offset;
        }
      }
      expect_unharmed(side, mine, theirs);
    });
    EXPECT_TRUE(holds(large, 1));
  });
}

TEST_P(AccessFault, OneBadPieceStopsAWholeBatch) {
  pair([](Side& side) {
    const Bytes bytes = pattern(20'000 * 16, 1);
    std::vector<PutPiece> puts;
    std::vector<GetPiece> gets;
    for (std::size_t at = 0; at < bytes.size(); at += 16) {
      puts.push_back({bytes.from(at).first(16), at});
      gets.push_back({bytes.from(at).first(16), at});
    }
    each_region(side, bytes.size(), [&](Owned& mine, const RemoteRegion& theirs) {
      for (const std::uint64_t offset : {bytes.size() - 15, most - 7}) {
        puts.back().offset = gets.back().offset = offset;
        for (const std::size_t count : {std::size_t{2}, puts.size()}) {
          EXPECT_EQ(side.peer.put_batch(std::span(puts).last(count), theirs).wait().error,
                    Errc::out_of_range);
          EXPECT_EQ(side.peer.get_batch(std::span(gets).last(count), theirs).wait().error,
                    Errc::out_of_range);
        }
      }
      expect_unharmed(side, mine, theirs);
    });
  });
}

TEST_P(AccessFault, EachRightAllowsOnlyItsOwnAccesses) {
  pair([](Side& side) {
    const Bytes out = pattern(100_KiB, 1);
    for (std::uint8_t bits = 0; bits <= 7; ++bits) {
      SCOPED_TRACE(testing::Message() << "rights " << +bits);
      const Rights rights{bits};
      const auto check = [&](Rights needed, const Request& request) {
        EXPECT_EQ(request.wait().error, has(rights, needed) ? success : Errc::missing_right);
      };
      const auto body = [&](Owned& mine, const RemoteRegion& theirs) {
        const Bytes in(out.size());
        std::uint64_t previous = 0;
        for (const std::size_t size : {std::size_t{8}, out.size()}) {
          const PutPiece put{out.first(size), 8};
          const GetPiece get{in.first(size), 8};
          check(Rights::read, side.peer.get(get.buffer, theirs, 8));
          check(Rights::write, side.peer.put(put.buffer, theirs, 8));
          check(Rights::atomic, side.peer.fetch_atomic(previous, Atomic::add, theirs, 0, 1));
          check(Rights::read, side.peer.get_batch(one(get), theirs));
          check(Rights::write, side.peer.put_batch(one(put), theirs));
          check(Rights::atomic, side.peer.compare_swap<int>(theirs, 0, 0, 1));
        }
        side.sync();
        const Bytes data = mine.read(8, out.size());
        EXPECT_TRUE(has(rights, Rights::write) ? holds(data, 1) : untouched(data));
        EXPECT_TRUE(has(rights, Rights::read | Rights::write) ? holds(in, 1) : untouched(in));
        EXPECT_EQ(mine.word(0).load(), blank_word + (has(rights, Rights::atomic) ? 2 : 0));
      };
      each_region(side, 8 + out.size(), body, {.rights = rights});
    }
  });
}

TEST_P(AccessFault, ADamagedDescriptionGrantsNothing) {
  pair([](Side& side) {
    for (const Backing backing : each_backing) {
      SCOPED_TRACE(backing);
      const Owned mine(side.worker, backing, 64, {.rights = Rights::read});
      auto words = std::bit_cast<std::array<std::uint64_t, 4>>(trade(side.peer, mine.region));
      words[2] = most;    // The size.
      words[3] |= 0xffU;  // The rights.
      const auto damaged = std::bit_cast<RemoteRegion>(words);
      ASSERT_EQ(damaged.size(), most);
      EXPECT_EQ(get_word(side.peer, damaged), blank_word);
      EXPECT_EQ(side.peer.get(words, damaged, 40).wait().error, Errc::out_of_range);
      EXPECT_EQ(side.peer.put(words, damaged, 0).wait().error, Errc::missing_right);
      EXPECT_EQ(side.peer.atomic<int>(Atomic::add, damaged, 0, 1).wait().error,
                Errc::missing_right);
      side.sync();
      EXPECT_TRUE(mine.all_blank());
    }
  });
}

TEST_P(AccessFault, AMisalignedOrUnknownAtomic) {
  pair([](Side& side) {
    const auto add = [&]<class Word>(Word operand, const RemoteRegion& region, std::uint64_t at) {
      return side.peer.atomic<Word>(Atomic::add, region, at, operand).wait().error;
    };
    each_region(side, 64, [&](Owned& mine, const RemoteRegion& theirs) {
      for (const std::uint64_t offset : {1U, 2U, 4U, 7U, 20U}) {
        EXPECT_EQ(add(std::uint64_t{1}, theirs, offset), Errc::misaligned) << offset;
      }
      for (const std::uint64_t offset : {1U, 2U, 3U, 22U}) {
        EXPECT_EQ(add(std::uint32_t{1}, theirs, offset), Errc::misaligned) << offset;
      }
      // The first is what compare-and-swap travels as.
      for (const Atomic unknown : {Atomic{7}, Atomic{255}}) {
        EXPECT_EQ(side.peer.atomic<int>(unknown, theirs, 0, 1).wait().error, Errc::bad_argument);
      }
      expect_unharmed(side, mine, theirs);
    });

    // It is the address that counts, and the word must lie in one buffer.
    const Bytes memory(64);
    const Region odd = side.worker.register_buffer(memory.from(1).first(31));
    const Region split = side.worker.register_buffers({memory.from(32).first(4), memory.from(48)});
    const RemoteRegion their_odd = trade(side.peer, odd);
    const RemoteRegion their_split = trade(side.peer, split);
    EXPECT_EQ(add(std::uint64_t{1}, their_odd, 0), Errc::misaligned);
    EXPECT_EQ(add(std::uint32_t{1}, their_odd, 4), Errc::misaligned);
    EXPECT_EQ(add(std::uint64_t{1}, their_split, 0), Errc::misaligned);
    EXPECT_EQ(add(std::uint64_t{1}, their_split, 8), Errc::misaligned);
    side.sync();
    EXPECT_TRUE(untouched(memory));
    side.sync();
    EXPECT_EQ(add(std::uint64_t{1}, their_odd, 7), success);
    EXPECT_EQ(add(std::uint64_t{1}, their_split, 4), success);
    EXPECT_EQ(get_word(side.peer, their_odd, 7), blank_word + 1);
    EXPECT_EQ(get_word(side.peer, their_split, 4), blank_word + 1);
    side.sync();
  });
}

TEST_P(AccessFault, WhatADescriptionRulesOutNeverLeaves) {
  pair(
      [](Side& side) {
        const RemoteRegion open = take(side.peer);
        const RemoteRegion shut = take(side.peer);
        side.other.stop();
        expect_refused(side.peer, open, 8, Errc::out_of_range);
        expect_refused(side.peer, open, most - 7, Errc::out_of_range);
        expect_refused(side.peer, shut, 0, Errc::missing_right);
        expect_refused(side.peer, {}, 0, Errc::bad_key);
        side.other.resume();
        side.sync();
      },
      [](Side& side) {
        const Owned open(side.worker, Backing::buffer, 8);
        const Owned shut(side.worker, Backing::allocated, 8, {.rights = Rights::none});
        give(side.peer, open.region);
        give(side.peer, shut.region);
        side.sync();
      });
}

TEST_P(AccessFault, RefusalsAmongGoodAccessesHitOnlyTheirOwn) {
  pair([](Side& side) {
    each_region(side, 8, [&](Owned& mine, const RemoteRegion& theirs) {
      std::minstd_rand random(1);
      std::vector<std::pair<Request, std::error_code>> posted;
      std::uint64_t sum = blank_word;
      for (int i = 0; i < 500; ++i) {
        const std::uint64_t fault = random() % 6;
        const RemoteRegion region = fault == 0 ? RemoteRegion(theirs.key() + 1) : theirs;
        const std::error_code error = fault == 0   ? Errc::bad_key
                                      : fault == 1 ? Errc::out_of_range
                                                   : success;
        posted.emplace_back(
            side.peer.atomic<std::uint64_t>(Atomic::add, region, fault == 1 ? 8 : 0, 1), error);
        if (!error) ++sum;
      }
      for (const auto& [request, error] : posted) ASSERT_EQ(request.wait().error, error);
      side.sync();
      EXPECT_EQ(mine.word(0).load(), sum);
    });
  });
}

}  // namespace
}  // namespace headway::test
