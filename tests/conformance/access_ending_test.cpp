// Accesses that are cut short, or under way when a region or a peer goes.
#include "conformance/midway.hpp"
#include "conformance/regions.hpp"

#include <algorithm>
#include <cstring>

namespace headway::test {
namespace {

// A `huge` access that has been brought to a halt.
struct Halted {
  bool puts;
  Owned mine;
  RemoteRegion theirs{};
  Bytes buffer{};
  Request request{};
};

class AccessEnding : public Conformance {
 protected:
  using Sequel = std::function<void(Side&, Halted&)>;

  // Halts an access part of the way through, and runs each side's sequel. Neither worker moves
  // until it is called. The source holds pattern 1; a put asks for a notification with tag 1.
  static void halt(Side& side, bool initiates, bool puts, Backing backing, const Sequel& sequel) {
    SCOPED_TRACE(testing::Message() << (puts ? "put to " : "get from ") << backing);
    Halted halted{puts, Owned(side.worker, backing, initiates ? 0 : huge + 8)};
    if (initiates) halted.buffer = Bytes(huge);
    if (initiates && puts) fill(halted.buffer, 1);
    if (!initiates && !puts) halted.mine.write(pattern(huge, 1));
    halted.theirs = trade(side.peer, halted.mine.region);
    side.sync();
    side.worker.set_progress(Progress::manual);
    side.other.meet();
    if (initiates) {
      const RemoteRegion by_key(halted.theirs.key());
      halted.request = puts ? side.peer.put(halted.buffer, by_key, 0, {.notify = Notification{1}})
                            : side.peer.get(halted.buffer, by_key, 0);
    }
    // The two take turns, so no more moves than the transport holds in flight.
    for (bool my_turn = initiates, begun = false; !begun; my_turn = !my_turn) {
      if (my_turn) {
        side.worker.progress();
        begun =
            initiates != puts && peek(puts ? halted.mine.at(0) : *halted.buffer.begin()) != blank;
        side.other.tell(begun ? "begun" : "");
      } else {
        begun = side.other.hear() == "begun";
      }
    }
    sequel(side, halted);
    side.worker.set_progress(Progress::automatic);
  }

  // A mapped access cannot be halted.
  static std::vector<Backing> served() {
    if (GetParam().transport == "shm") return {Backing::buffer, Backing::list};
    return {each_backing.begin(), each_backing.end()};
  }

  void each_halted(const std::vector<Backing>& backings, const Sequel& initiator,
                   const Sequel& owner) {
    settings.keep_alive = 0s;
    allow_halting(settings);
    pair([&](Side& side) {
      const bool initiates = Process::parent() == nullptr;
      for (const Backing backing : backings) {
        for (const bool puts : {true, false}) {
          halt(side, initiates, puts, backing, initiates ? initiator : owner);
          side.sync();
        }
      }
    });
  }

  void cut_short(const std::function<void(Request&)>& end);
  void kill_midway(bool kills_owner, bool puts);
};
INSTANTIATE_TEST_SUITE_P(, AccessEnding, testing::ValuesIn(routes()),
                         testing::PrintToStringParamName());

// Whether each byte is blank, or is that of pattern 1.
bool partly_holds(const Bytes& bytes) {
  const Bytes whole = pattern(bytes.size(), 1);
  for (std::size_t at = 0; at < bytes.size(); at += 4_KiB) {
    const std::span<std::byte> block = bytes.from(at).first(4_KiB);
    if (std::memcmp(block.data(), whole.begin() + at, block.size()) == 0 || untouched(block))
      continue;
    const auto either = [](std::byte found, std::byte sent) {
      return found == blank || found == sent;
    };
    if (!std::ranges::equal(block, whole.from(at).first(block.size()), either)) return false;
  }
  return true;
}

TEST_P(AccessEnding, DeregistrationEndsAnAccessMidway) {
  each_halted(
      scaled(std::vector{served().front(), served().back()}, served()),
      [](Side& side, Halted& halted) {
        side.other.hear();
        EXPECT_EQ(halted.request.wait().error, Errc::bad_key);
        if (!halted.puts) {
          EXPECT_TRUE(partly_holds(halted.buffer)) << "it was read afterwards";
        }
        expect_refused(side.peer, halted.theirs, 0, Errc::bad_key);
        side.sync();
      },
      [](Side& side, Halted& halted) {
        const bool freed = !halted.mine.region.bytes().empty();
        const RegionKey key = halted.mine.region.key();
        halted.mine.region.deregister();
        // The rest of the access must not go to the key's next region.
        const Owned next(side.worker, Backing::buffer, huge, {.key = key});
        if (!freed) halted.mine.write(pattern(huge, 2));
        side.other.tell();
        side.sync();
        if (!freed) {
          EXPECT_TRUE(holds(halted.mine.read(0, huge), 2));
        }
        EXPECT_TRUE(next.all_blank());
        EXPECT_FALSE(side.peer.try_probe(1));
      });
}

// With no background, a mapped copy moves only as far as each poll takes it.
TEST_P(AccessEnding, AMappedCopyEndsMidwayWithItsRegionOrItsRequest) {
  if (GetParam().transport != "shm") GTEST_SKIP() << "only shared memory maps";
  Worker owner(settings);
  Worker worker(settings);
  const Peer peer = worker.connect(listen(owner));
  worker.set_progress(Progress::manual);
  for (const bool cancels : {false, true}) {
    Region region = owner.allocate(8_MiB);
    const RemoteRegion remote = region.description();
    EXPECT_EQ(get_word(peer, remote), 0U);
    const std::vector ones(8_MiB, std::byte{1});
    const Request put = peer.put(ones, remote, 0, {.notify = Notification{7}});
    while (region.bytes().front() == std::byte{0}) worker.progress();
    if (cancels) {
      put.cancel();
      peer.flush().get();
      EXPECT_EQ(region.bytes().back(), std::byte{0});
    } else {
      region.deregister();
    }
    EXPECT_EQ(put.wait().error, cancels ? Errc::cancelled : Errc::bad_key);
    peer.send({}, 8).get();
    EXPECT_EQ(owner.receive({}, 0, {.mask = any_tag}).get().tag, 8U);
  }
}

TEST_P(AccessEnding, DeregistrationRacesWithAStreamOfAccesses) {
  constexpr std::size_t size = 256_KiB;
  pair(
      [](Side& side) {
        const Bytes bytes = pattern(size, 1);
        each_region(side, size, [&](Owned&, const RemoteRegion& theirs) {
          std::error_code error;
          while (!error) {
            const std::array requests{side.peer.put(bytes, theirs, 0),
                                      side.peer.atomic<int>(Atomic::bit_or, theirs, 0, 1)};
            error = wait_all(requests);
          }
          EXPECT_EQ(error, Errc::bad_key);
          side.sync();
        });
      },
      [](Side& side) {
        each_region(side, size, [&](Owned& mine, const RemoteRegion&) {
          const bool freed = !mine.region.bytes().empty();
          ASSERT_TRUE(eventually([&] { return peek(mine.at(size - 8)) != blank; }));
          mine.region.deregister();
          if (!freed) mine.write(Bytes(size));
          // A mapped put that was under way must not reach the next allocation.
          const Owned next(side.worker, Backing::allocated, size);
          side.sync();
          EXPECT_TRUE(freed || mine.all_blank());
          EXPECT_TRUE(next.all_blank());
        });
      });
}

void AccessEnding::cut_short(const std::function<void(Request&)>& end) {
  each_halted(
      scaled(std::vector{Backing::list}, served()),
      [&](Side& side, Halted& halted) {
        std::uint64_t previous = 0;
        const Request behind =
            side.peer.fetch_atomic(previous, Atomic::add, halted.theirs, huge, 1);
        end(halted.request);
        fill(halted.buffer, 2);
        side.other.tell();
        behind.get();
        EXPECT_EQ(previous, blank_word);
        EXPECT_EQ(side.peer.flush().wait().error, success);
        EXPECT_TRUE(holds(halted.buffer, 2));
        side.sync();
        side.sync();

        const Bytes in(300_KiB);
        side.peer.put(halted.buffer.first(in.size()), halted.theirs, 1).get();
        side.peer.get(in, halted.theirs, 1).get();
        EXPECT_TRUE(holds(in, 2));
        side.sync();
      },
      [](Side& side, Halted& halted) {
        side.other.hear();
        side.sync();
        EXPECT_TRUE(partly_holds(halted.mine.read(0, huge))) << "the source was read afterwards";
        EXPECT_FALSE(side.peer.try_probe(1));
        side.sync();
        side.sync();
      });
}

TEST_P(AccessEnding, CancellingMidwayFreesTheBuffer) {
  cut_short([](Request& request) {
    request.cancel();
    EXPECT_EQ(request.wait().error, Errc::cancelled);
  });
}

TEST_P(AccessEnding, DestroyingTheRequestMidwayFreesTheBuffer) {
  cut_short([](Request& request) { request = {}; });
}

TEST_P(AccessEnding, DeadlinesPassWhileTheOwnerIsStopped) {
  pair(
      [](Side& side) {
        const Bytes out = pattern(8_MiB, 1);
        for (const Backing backing : each_backing) {
          SCOPED_TRACE(backing);
          const Peer peer = side.peer;
          const RemoteRegion region = take(peer);
          const Bytes in(100_KiB);
          const PutPiece put{out.first(8), 8};
          const GetPiece get{in.first(8), 8};
          std::uint64_t previous = 0;
          side.other.stop();
          const Deadline soon = 5ms;
          const std::array late{peer.get(in, region, 8, {.deadline = soon}),
                                peer.get_batch(one(get), region, {.deadline = soon}),
                                peer.fetch_atomic(previous, Atomic::max, region, 0, 0, {soon}),
                                peer.put(out, region, 8, {.deadline = soon}),
                                peer.put_batch(one(put), region, {.deadline = soon}),
                                peer.flush({.deadline = soon})};
          peer.fence();
          const Request kept = peer.put(out.first(in.size()), region, 8);
          for (const Request& request : late) EXPECT_EQ(request.wait().error, Errc::timed_out);
          const Request flushed = peer.flush();
          side.other.resume();
          kept.get();
          flushed.get();
          EXPECT_TRUE(untouched(in));
          EXPECT_EQ(previous, 0U);
          peer.get(in, region, 8, {.deadline = 1h}).get();
          EXPECT_TRUE(holds(in, 1));
          EXPECT_EQ(peer.statistics().unfinished_accesses, 0U);
          side.sync();
        }
      },
      [](Side& side) {
        for (const Backing backing : each_backing) {
          const Owned owned(side.worker, backing, 8 + 8_MiB);
          give(side.peer, owned.region);
          side.sync();
          EXPECT_TRUE(partly_holds(owned.read(8, 8_MiB)));
        }
      });
}

void AccessEnding::kill_midway(bool kills_owner, bool puts) {
  settings.keep_alive = 0s;
  allow_halting(settings);
  const Sequel survive = [&](Side& side, Halted& halted) {
    const Request flushed = side.peer.flush();
    side.other.kill();
    EXPECT_EQ(side.peer.receive({}, 1).wait().error, Errc::peer_lost);
    if (kills_owner) {
      EXPECT_EQ(halted.request.wait().error, Errc::peer_lost);
      EXPECT_EQ(flushed.wait().error, Errc::peer_lost);
      expect_refused(side.peer, halted.theirs, 0, Errc::peer_lost);
      return;
    }
    // The region still serves others.
    side.worker.set_progress(Progress::automatic);
    Worker another(opposite());
    EXPECT_EQ(get_word(join(another, listen(side.worker)), halted.mine.region.description(), huge),
              blank_word);
    EXPECT_TRUE(partly_holds(halted.mine.read(0, huge)));
  };
  const Sequel await_death = [](Side& side, Halted&) { side.other.hear(); };
  pair([&](Side& side) { halt(side, kills_owner, puts, Backing::buffer, survive); },
       [&](Side& side) { halt(side, !kills_owner, puts, Backing::buffer, await_death); });
}

TEST_P(AccessEnding, TheOwnerDiesMidPut) { kill_midway(true, true); }
TEST_P(AccessEnding, TheOwnerDiesMidGet) { kill_midway(true, false); }
TEST_P(AccessEnding, TheInitiatorDiesMidPut) { kill_midway(false, true); }
TEST_P(AccessEnding, TheInitiatorDiesMidGet) { kill_midway(false, false); }

TEST_P(AccessEnding, AnAllocatedRegionDiesWithItsOwner) {
  pair(
      [](Side& side) {
        const RemoteRegion used = take(side.peer);
        const RemoteRegion unused = take(side.peer);
        put_word(side.peer, 5, used);
        side.other.stop();
        const std::uint64_t word = ~std::uint64_t{0};
        const Request first = side.peer.put(one(word), unused, 0);
        side.other.kill();
        EXPECT_EQ(first.wait().error, Errc::peer_lost);
        expect_refused(side.peer, used, 0, Errc::peer_lost);
        EXPECT_EQ(side.peer.statistics().mapped_regions, 0U);
      },
      [](Side& side) {
        const std::array regions{side.worker.allocate(8), side.worker.allocate(8)};
        for (const Region& region : regions) give(side.peer, region);
        side.other.hear();
      });
}

TEST_P(AccessEnding, ACloseFinishesStartedAccesses) {
  const Bytes out = pattern(2_MiB, 1);
  for (const Backing backing : each_backing) {
    for (const bool whole_worker : {false, true}) {
      SCOPED_TRACE(testing::Message() << backing << (whole_worker ? ", the worker" : ""));
      Worker owner(settings);
      Worker user(opposite());
      const Owned owned(owner, backing, 8 + out.size());
      const RemoteRegion region = owned.region.description();
      const Peer peer = join(user, listen(owner));
      const Bytes in(out.size());
      std::vector<Request> started;
      started.push_back(peer.put(out, region, 8, {.notify = Notification{1}}));
      peer.fence();
      started.push_back(peer.get(in, region, 8));
      for (int i = 0; i < 5000; ++i) peer.atomic<std::uint64_t>(Atomic::add, region, 0, 1).detach();
      started.push_back(peer.flush());

      const Request closed = whole_worker ? user.close() : peer.close();
      expect_refused(peer, region, 0, Errc::closed);
      EXPECT_EQ(closed.wait().error, success);
      EXPECT_EQ(wait_all(started), success);
      expect_refused(peer, region, 0, Errc::closed);
      EXPECT_EQ(owner.receive({}, 1, {.deadline = patience}).wait().error, success);
      EXPECT_TRUE(holds(in, 1));
      EXPECT_EQ(owned.word(0).load(), blank_word + 5000);
    }
  }
}

TEST_P(AccessEnding, AnOwnersCloseOrAnAbortEndsEveryAccess) {
  const Bytes out = pattern(1_MiB, 1);
  for (const Backing backing : each_backing) {
    for (const bool aborts : {false, true}) {
      SCOPED_TRACE(testing::Message() << backing << (aborts ? ", abort" : ""));
      Worker owner(settings);
      Worker user(opposite());
      const Owned owned(owner, backing, out.size());
      const RemoteRegion region = owned.region.description();
      const Peer peer = join(user, listen(owner));
      const Peer inward = admit(owner);
      const Bytes in(out.size());
      const std::array started{peer.put(out, region, 0), peer.get(in, region, 0), peer.flush()};
      if (aborts) peer.abort();
      if (!aborts) {
        EXPECT_EQ(inward.close().wait().error, success);
      }

      const Errc cause = aborts ? Errc::cancelled : Errc::peer_closed;
      for (const Request& request : started) {
        EXPECT_THAT(request.wait().error, testing::AnyOf(success, cause));
      }
      expect_refused(peer, region, 0, cause);
      if (!started[0].wait().error) {
        EXPECT_TRUE(holds(owned.read(), 1));
      }
    }
  }
}

}  // namespace
}  // namespace headway::test
