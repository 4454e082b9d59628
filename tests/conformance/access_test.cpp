// Put and get, batches, notifications, flush and fence. In most, both sides access each other.
#include "conformance/regions.hpp"

#include <algorithm>

namespace headway::test {
namespace {

using PutAndGet = Conformance;
INSTANTIATE_TEST_SUITE_P(, PutAndGet, testing::ValuesIn(routes()),
                         testing::PrintToStringParamName());

// Matches the tags that fit in 32 bits, and so none of the fixture's.
constexpr ReceiveOptions any_notification{.mask = 0xffff'ffff'0000'0000};

void round_trip(Side& side, const Owned& mine, const RemoteRegion& theirs, std::size_t offset,
                std::size_t size) {
  SCOPED_TRACE(testing::Message() << size << " bytes at " << offset);
  const Completion put = side.peer.put(pattern(size, my_seed()).from(0), theirs, offset).get();
  EXPECT_EQ(put.size, size);
  EXPECT_EQ(put.source, side.peer);
  // Success means that the data is there, with no message to push it.
  side.other.meet();
  EXPECT_TRUE(holds(mine.read(offset, size), their_seed()));
  EXPECT_TRUE(mine.blank_but(offset, size));

  const Bytes in(size + 16);
  const Completion got = side.peer.get(in.from(3).first(size), theirs, offset).get();
  EXPECT_EQ(got.size, size);
  EXPECT_EQ(got.source, side.peer);
  EXPECT_TRUE(holds(in.from(3).first(size), my_seed()));
  EXPECT_TRUE(untouched(in.first(3)) && untouched(in.from(3 + size)));
  side.other.meet();
  mine.write(Bytes(size), offset);
  side.other.meet();
}

TEST_P(PutAndGet, SmallSizesChangeExactlyTheirRange) {
  pair([](Side& side) {
    constexpr std::size_t whole = 80_KiB;
    each_region(side, whole, [&](Owned& mine, const RemoteRegion& theirs) {
      for (const std::size_t size : std::initializer_list<std::size_t>{
               0, 1, 4, 7, 8, 9, 16, 17, 300, 4_KiB, 64_KiB - 1, 64_KiB, 64_KiB + 1}) {
        const std::vector<std::size_t> offsets{0, 21, 64, whole - size};
        for (const std::size_t offset : trimmed({offsets[size % 4]}, offsets)) {
          round_trip(side, mine, theirs, offset, size);
        }
      }
    });
  });
}

TEST_P(PutAndGet, LargeSizesChangeExactlyTheirRange) {
  pair([](Side& side) {
    const std::size_t large = trimmed(1_MiB, 4_MiB);
    const std::size_t whole = scaled(large + 4_KiB, 100_MiB);
    each_region(side, whole, [&](Owned& mine, const RemoteRegion& theirs) {
      round_trip(side, mine, theirs, 21, large + 1);
      if (scaled(false, true)) round_trip(side, mine, theirs, 0, whole);
    });
  });
}

// Cuts `bytes` into pieces, each bound for its own offset, and shuffles them.
template <class Piece>
std::vector<Piece> cut(const Bytes& bytes, std::size_t count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<Piece> pieces;
  std::size_t offset = 0;
  while (pieces.size() + 1 < count) {
    const std::size_t size = pieces.size() % 5000 == 7 ? 70_KiB : random() % 40;
    pieces.push_back({bytes.from(offset).first(size), offset});
    offset += size;
  }
  pieces.push_back({bytes.from(offset), offset});
  std::shuffle(pieces.begin(), pieces.end(), random);
  return pieces;
}

TEST_P(PutAndGet, ABatchMovesEveryPiece) {
  pair([](Side& side) {
    const Bytes out = pattern(trimmed(300_KiB, 1_MiB), my_seed());
    const Bytes in(out.size());
    for (const std::size_t count : {3U, trimmed(5000U, 20'000U)}) {
      const auto puts = cut<PutPiece>(out, count, 1);
      const auto gets = cut<GetPiece>(in, count, 2);
      each_region(side, out.size() + 1, [&](Owned& mine, const RemoteRegion& theirs) {
        EXPECT_EQ(side.peer.put_batch({}, theirs).get().size, 0U);
        EXPECT_EQ(side.peer.get_batch({}, theirs).get().size, 0U);
        // Each list is a temporary.
        const Request put = side.peer.put_batch(std::vector(puts), theirs);
        EXPECT_EQ(put.get().size, out.size());
        wipe(in);
        const Request got = side.peer.get_batch(std::vector(gets), theirs);
        EXPECT_EQ(got.get().size, in.size());
        EXPECT_TRUE(holds(in, my_seed()));
        side.sync();
        EXPECT_TRUE(holds(mine.read(0, out.size()), their_seed()));
        EXPECT_TRUE(mine.blank_but(0, out.size()));
      });
    }
  });
}

TEST_P(PutAndGet, ThousandsAreInFlightBesideMessages) {
  pair([](Side& side) {
    const std::size_t count = trimmed(1000U, scaled(5000U, 200'000U));
    constexpr std::size_t each = 24;
    const Bytes out = pattern(count * each, my_seed());
    each_region(side, 2 * out.size(), [&](Owned& mine, const RemoteRegion& theirs) {
      mine.write(out, out.size());
      const Bytes got(out.size());
      const Bytes received(out.size());
      std::vector<Request> requests;
      requests.reserve(3 * count);
      side.sync();
      // No answer is taken in the background until all have been posted.
      side.worker.set_progress(Progress::manual);
      for (std::size_t at = 0; at < out.size(); at += each) {
        requests.push_back(side.peer.put(out.from(at).first(each), theirs, at));
        requests.push_back(side.peer.get(got.from(at).first(each), theirs, out.size() + at));
        if (at % (100 * each) != 0) continue;
        requests.push_back(side.peer.send(out.from(at).first(100 * each), 1));
        requests.push_back(side.peer.receive(received.from(at).first(100 * each), 1));
      }
      side.worker.set_progress(Progress::automatic);
      ASSERT_EQ(wait_all(requests), success);
      side.sync();
      EXPECT_TRUE(holds(got, their_seed()));
      EXPECT_TRUE(holds(received, their_seed()));
      EXPECT_TRUE(holds(mine.read(0, out.size()), their_seed()));
    });
  });
}

TEST_P(PutAndGet, LargeOnesCrossEachOtherAndMessages) {
  pair([](Side& side) {
    const Bytes out = pattern(trimmed(512_KiB, scaled(2_MiB, huge)), my_seed());
    each_region(side, 2 * out.size(), [&](Owned& mine, const RemoteRegion& theirs) {
      mine.write(out, out.size());
      side.sync();
      const std::array in{Bytes(out.size()), Bytes(out.size()), Bytes(out.size())};
      const std::array requests{side.peer.receive(in[0], 1),
                                side.peer.get(in[1], theirs, out.size()), side.peer.send(out, 1),
                                side.peer.put(out, theirs, 0),
                                side.peer.get(in[2], theirs, out.size())};
      ASSERT_EQ(wait_all(requests), success);
      side.sync();
      for (const Bytes& bytes : in) EXPECT_TRUE(holds(bytes, their_seed()));
      EXPECT_TRUE(holds(mine.read(0, out.size()), their_seed()));
    });
  });
}

TEST_P(PutAndGet, TheyAreServedWhileTheOwnerMakesNoCall) {
  constexpr std::size_t size = 1_MiB;
  pair(
      [](Side& side) {
        each_region(side, 8 + size, [&](Owned&, const RemoteRegion& theirs) {
          const Bytes out = pattern(size, 1);
          const Bytes in(size);
          side.other.hear();
          side.peer.put(out, theirs, 8).get();
          side.peer.get(in, theirs, 8).get();
          EXPECT_TRUE(holds(in, 1));
          side.peer.flush().get();
          side.peer.atomic<std::uint64_t>(Atomic::swap, theirs, 0, 1).detach();
          // Nor does the last one need a call on this side.
          side.other.hear();
        });
      },
      [](Side& side) {
        each_region(side, 8 + size, [&](Owned& mine, const RemoteRegion&) {
          const auto flag = mine.word(0);
          side.other.tell();
          for (const auto limit = Clock::now() + patience; flag.load() != 1;) {
            ASSERT_TRUE(Clock::now() < limit);
          }
          side.other.tell();
          EXPECT_TRUE(holds(mine.read(8, size), 1));
        });
      });
}

// Above all for ThreadSanitizer, which objects to a plain copy.
TEST_P(PutAndGet, AWordIsNeverTorn) {
  pair([](Side& side) {
    each_region(side, 24, [&](Owned& mine, const RemoteRegion& theirs) {
      const auto uniform = [](std::uint64_t word) {
        return word == word % 256 * (~std::uint64_t{0} / 255);
      };
      const std::jthread watcher([&](const std::stop_token& stop) {
        for (std::uint64_t i = 0; !stop.stop_requested(); std::this_thread::yield()) {
          ASSERT_TRUE(uniform(mine.word(0).load()));
          const std::uint64_t half = mine.word<std::uint32_t>(12).load();
          ASSERT_TRUE(uniform(half << 32U | half));
          mine.word(16).store(i = ~i);
        }
      });
      std::array<std::uint64_t, 200> seen{};
      static constexpr std::array<std::uint64_t, 2> words{0, ~std::uint64_t{0}};
      for (std::size_t i = 0; i < seen.size(); ++i) {
        const auto bytes = std::as_bytes(one(words.at(i % 2)));
        side.peer.put(bytes, theirs, 0).detach();
        side.peer.put(bytes.first(4), theirs, 12).detach();
        side.peer.get(one(seen.at(i)), theirs, 16).detach();
      }
      side.peer.flush().get();
      EXPECT_TRUE(std::ranges::all_of(seen, uniform));
      side.sync();
    });
  });
}

// Large puts alternate with small ones, to regions of every kind.
void notify_in_order(Side& side) {
  static constexpr std::array<std::size_t, 5> sizes{512_KiB, 8, 64_KiB + 1, 0, 300};
  constexpr std::size_t count = sizes.size() * each_backing.size();
  const auto offset = [](std::size_t i) { return i % sizes.size() * sizes[0]; };
  std::vector<Owned> mine;
  std::vector<RemoteRegion> theirs;
  for (const Backing backing : each_backing) {
    const Owned& owned = mine.emplace_back(side.worker, backing, sizes.size() * sizes[0]);
    theirs.push_back(trade(side.peer, owned.region));
  }
  // The second round finds the allocated region mapped.
  for (std::uint64_t round = 0; round < 2; ++round) {
    const Bytes out = pattern(sizes[0], my_seed() + 2 * round);
    std::vector<Request> puts;
    for (std::size_t i = 0; i < count; ++i) {
      PutOptions options{.notify = Notification{i}};
      if (i % 4 != 0) options.notify->immediate = ~i;
      const PutPiece piece{out.first(sizes.at(i % sizes.size())), offset(i)};
      const RemoteRegion& region = theirs[i % theirs.size()];
      puts.push_back(i % 2 == round ? side.peer.put(piece.buffer, region, piece.offset, options)
                                    : side.peer.put_batch(one(piece), region, options));
    }
    for (std::size_t i = 0; i < count; ++i) {
      const Completion notice = side.worker.receive({}, 0, any_notification).get();
      ASSERT_EQ(notice.tag, i);
      EXPECT_EQ(notice.source, side.peer);
      EXPECT_EQ(notice.immediate, i % 4 != 0 ? std::optional(~i) : std::nullopt);
      const Bytes data = mine[i % mine.size()].read(offset(i), sizes.at(i % sizes.size()));
      EXPECT_TRUE(holds(data, their_seed() + 2 * round)) << i;
    }
    for (std::size_t i = 0; i < count; ++i) EXPECT_EQ(puts[i].get().tag, i);
    side.sync();
  }
}

TEST_P(PutAndGet, NotificationsFollowTheirDataInOrder) { pair(notify_in_order); }

TEST_P(PutAndGet, NotificationsNeedNoBudget) {
  settings.eager_memory = 0;
  pair(notify_in_order);
}

TEST_P(PutAndGet, NotificationsKeepTheirOrderAsTheBudgetRunsOut) {
  settings.eager_memory = 64_KiB;
  pair([](Side& side) {
    const Owned mine(side.worker, Backing::allocated, 8);
    const RemoteRegion theirs = trade(side.peer, mine.region);
    constexpr Tag count = 2000;
    for (Tag tag = 0; tag < count; ++tag) {
      side.peer.put(one(count), theirs, 0, {.notify = Notification{tag}}).detach();
    }
    side.peer.probe(count - 1).get();
    for (Tag tag = 0; tag < count; ++tag) {
      ASSERT_EQ(side.peer.receive({}, 0, any_notification).get().tag, tag);
    }
    side.peer.flush().get();
    side.sync();
  });
}

TEST_P(PutAndGet, ARefusedPutNotifiesNobody) {
  pair([](Side& side) {
    const Bytes out(300_KiB);
    each_region(side, out.size(), [&](Owned&, const RemoteRegion& theirs) {
      const PutOptions never{.notify = Notification{1}};
      for (const std::size_t size : each_protocol) {
        const PutPiece piece{out.first(size), out.size() - size + 1};
        const std::array refused{
            side.peer.put(piece.buffer, theirs, piece.offset, never),
            side.peer.put_batch(one(piece), theirs, never),
            side.peer.put(piece.buffer, RemoteRegion(theirs.key() + 1), 0, never)};
        const Request good = side.peer.put(piece.buffer, theirs, 0, {.notify = Notification{2}});
        EXPECT_EQ(side.peer.receive({}, 0, any_notification).get().tag, 2U);
        for (const Request& request : refused) EXPECT_NE(request.wait().error, success);
        good.get();
      }
    });
  });
}

TEST_P(PutAndGet, AFlushEndsEveryEarlierAccess) {
  pair([](Side& side) {
    EXPECT_EQ(side.peer.flush().wait().error, success);
    const Bytes out = pattern(trimmed(300_KiB, 1_MiB), my_seed());
    each_region(side, 8 + 2 * out.size(), [&](Owned& mine, const RemoteRegion& theirs) {
      mine.write(out, 8 + out.size());
      side.sync();
      const Bytes in(out.size());
      side.peer.get(in, theirs, 8 + out.size()).detach();
      side.peer.put(out, theirs, 8).detach();
      side.peer.atomic<std::uint64_t>(Atomic::add, theirs, 0, 1).detach();
      const Request first = side.peer.flush();
      EXPECT_EQ(side.peer.flush().get().source, side.peer);
      EXPECT_TRUE(holds(in, their_seed()));
      side.other.meet();
      EXPECT_EQ(mine.word(0).load(), blank_word + 1);
      EXPECT_TRUE(holds(mine.read(8, out.size()), their_seed()));
      first.get();
    });
  });
}

TEST_P(PutAndGet, AFlushGivesTheErrorOfADetachedAccessOnce) {
  pair([](Side& side) {
    each_region(side, 16, [&](Owned&, const RemoteRegion& theirs) {
      const Peer peer = side.peer;
      std::uint64_t word = 0;
      const auto flushed = [&](Request request) {
        request.detach();
        peer.put(one(blank_word), theirs, 8).detach();
        const std::error_code error = peer.flush().wait().error;
        EXPECT_EQ(peer.flush().wait().error, success);
        return error;
      };
      EXPECT_EQ(flushed(peer.put(one(word), theirs, 9)), Errc::out_of_range);
      EXPECT_EQ(flushed(peer.get(one(word), RemoteRegion(theirs.key() + 1), 0)), Errc::bad_key);
      EXPECT_EQ(flushed(peer.atomic<int>(Atomic::add, theirs, 1, 1)), Errc::misaligned);
      Request ended = peer.get(one(word), theirs, 9);
      ended.wait();
      EXPECT_EQ(flushed(std::move(ended)), Errc::out_of_range);

      // These have someone else to tell.
      const Request kept = peer.put(one(word), theirs, 9);
      const Inbox<Completion> told;
      peer.put(one(word), theirs, 9).then(told);
      EXPECT_EQ(flushed({}), success);
      EXPECT_EQ(kept.wait().error, Errc::out_of_range);
      EXPECT_EQ(told.take().error, Errc::out_of_range);
    });
    side.peer.get({}, RemoteRegion(), 0).detach();
    const Region mine = side.worker.allocate(8);
    side.peer.get({}, trade(side.peer, mine), 9).detach();
    EXPECT_EQ(side.peer.flush().wait().error, Errc::bad_key) << "the first of the two";
  });
}

TEST_P(PutAndGet, AnErrorGoesToTheFirstFlushStartedAfterItsAccess) {
  pair(
      [](Side& side) {
        const Peer peer = side.peer;
        const RemoteRegion region = take(peer);
        side.other.stop();
        peer.put({}, region, 0).detach();
        const Request clean = peer.flush();
        // Only the owner can refuse this one, so the next fails before it.
        peer.put({}, RemoteRegion(region.key() + 1), 0).detach();
        const Request first = peer.flush();
        peer.put({}, region, 9).detach();
        peer.flush().cancel();
        const Request second = peer.flush();
        side.other.resume();
        EXPECT_EQ(clean.wait().error, success);
        EXPECT_EQ(first.wait().error, Errc::bad_key);
        EXPECT_EQ(second.wait().error, Errc::out_of_range);
        side.sync();
      },
      [](Side& side) {
        const Owned owned(side.worker, Backing::buffer, 8);
        give(side.peer, owned.region);
        side.sync();
      });
}

TEST_P(PutAndGet, AFenceOrdersAccessesToTheSameBytes) {
  pair([](Side& side) {
    const Bytes before = pattern(trimmed(512_KiB, scaled(2_MiB, huge)), 1);
    const std::size_t last = before.size() - 8;
    each_region(side, before.size(), [&](Owned&, const RemoteRegion& theirs) {
      const Bytes in(before.size());
      const std::uint64_t five = 5;
      std::uint64_t previous = 0;
      std::uint64_t final = 0;
      const auto fenced = [&](Request request) {
        request.detach();
        side.peer.fence();
      };
      fenced(side.peer.put(before, theirs, 0));
      fenced(side.peer.get(in, theirs, 0));
      fenced(side.peer.put(one(five), theirs, last));
      fenced(side.peer.fetch_atomic(previous, Atomic::add, theirs, last, 1));
      fenced(side.peer.get(one(final), theirs, last));
      fenced(side.peer.put(before, theirs, 0));
      fenced(side.peer.put(one(five), theirs, last));
      side.peer.flush().get();
      EXPECT_TRUE(holds(in, 1));
      EXPECT_EQ(previous, 5U);
      EXPECT_EQ(final, 6U);
      EXPECT_EQ(get_word(side.peer, theirs, last), 5U);
    });
  });
}

TEST_P(PutAndGet, AFenceOrdersPutsToDifferentKindsOfRegion) {
  pair([](Side& side) {
    const Bytes out = pattern(trimmed(300_KiB, 1_MiB), 1);
    for (const Backing backing : each_backing) {
      SCOPED_TRACE(testing::Message() << "the flag is in: " << backing);
      const Owned flag(side.worker, backing, 8);
      const RemoteRegion their_flag = trade(side.peer, flag.region);
      EXPECT_EQ(get_word(side.peer, their_flag), blank_word);
      std::uint64_t round = 0;
      each_region(side, out.size(), [&](Owned& mine, const RemoteRegion& theirs) {
        const std::byte& last = mine.at(out.size() - 8);
        const Request data = side.peer.put(out, theirs, 0);
        side.peer.fence();
        const Request raised = side.peer.put(one(++round), their_flag, 0);
        for (const auto word = flag.word(0); word.load() != round;) {
          if (!side.worker.progress()) std::this_thread::yield();
        }
        EXPECT_NE(peek(last), blank);
        EXPECT_TRUE(holds(mine.read(), 1));
        data.get();
        raised.get();
      });
    }
  });
}

TEST_P(PutAndGet, AFenceAndAFlushWaitForAStoppedOwner) {
  pair(
      [](Side& side) {
        const RemoteRegion registered = take(side.peer);
        const RemoteRegion allocated = take(side.peer);
        EXPECT_EQ(get_word(side.peer, allocated), blank_word);
        side.other.stop();
        const std::uint64_t word = 5;
        side.peer.put(one(word), registered, 0).detach();
        side.peer.fence();
        std::array behind{side.peer.put(one(word), allocated, 0), side.peer.flush()};
        EXPECT_FALSE(wait_any(behind, moment));
        side.other.resume();
        EXPECT_EQ(wait_all(behind), success);
        side.sync();
      },
      [](Side& side) {
        const Owned registered(side.worker, Backing::buffer, 8);
        const Owned allocated(side.worker, Backing::allocated, 8);
        give(side.peer, registered.region);
        give(side.peer, allocated.region);
        side.sync();
        EXPECT_EQ(registered.word(0).load() + allocated.word(0).load(), 10U);
      });
}

}  // namespace
}  // namespace headway::test
