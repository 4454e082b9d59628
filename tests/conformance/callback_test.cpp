// What callbacks are promised, and what they may do.
#include "conformance/fixture.hpp"

namespace headway::test {
namespace {

using Callbacks = Conformance;
INSTANTIATE_TEST_SUITE_P(, Callbacks, testing::ValuesIn(routes()),
                         testing::PrintToStringParamName());

TEST_P(Callbacks, ThenRunsOnceWhetherOrNotTheOperationHasFinished) {
  pair([](Side& side) {
    const Inbox<Completion> ended;
    for (const std::size_t size : each_protocol) {
      const Bytes out = pattern(size, 1);
      const Bytes early(size);
      const Bytes late(size);
      Request request = side.peer.receive(early, 1);
      request.then(ended);
      EXPECT_FALSE(request);
      side.other.meet();
      side.peer.send(out, 1).then(ended);
      side.peer.send(out, 1).then(ended);
      request = side.peer.receive(late, 1);
      request.get();
      request.then(ended);
      for (int i = 0; i < 4; ++i) {
        const Completion done = ended.take();
        EXPECT_EQ(done.error, success);
        EXPECT_EQ(done.size, size);
        EXPECT_EQ(done.source, side.peer);
      }
      EXPECT_TRUE(holds(early, 1));
    }
    side.other.meet();
    side.worker.close().get();
    EXPECT_EQ(ended.size(), 0U);
  });
}

TEST_P(Callbacks, ACallbackMayOwnItsBufferAndIsDestroyedAfterwards) {
  pair([](Side& side) {
    auto out = std::make_shared<Bytes>(pattern(1_MiB, 1));
    const std::weak_ptr<Bytes> watched = out;
    Request sent = side.peer.send(*out, 1);
    sent.then([out = std::move(out), only_moves = std::make_unique<int>()](const Completion&) {});
    EXPECT_FALSE(watched.expired());
    side.other.meet();
    const Bytes in(1_MiB);
    side.peer.receive(in, 1).get();
    EXPECT_TRUE(holds(in, 1));
    EXPECT_TRUE(eventually([&] { return watched.expired(); }));
  });
}

TEST_P(Callbacks, DetachedOperationsRunOn) {
  const Bytes out = pattern(1_MiB, 1);
  const Bytes in(1_MiB);
  pair([&](Side& side) {
    Request request = side.peer.send(out, 1);
    request.detach();
    EXPECT_FALSE(request);
    side.peer.receive(in, 1).detach();
    side.sync();
    side.peer.close().get();
    EXPECT_TRUE(holds(in, 1));
  });
}

TEST_P(Callbacks, ALongChainDoesNotGrowTheStack) {
  static constexpr std::uint64_t length = 30'000;
  struct Link {
    Peer peer;
    Inbox<std::uint64_t> ended;
    std::uint64_t count = 0;
    void operator()(const Completion& done) {
      if (done.error || ++count == length) return ended(count);
      peer.send({}, 1).then(*this);
    }
  };
  pair(
      [](Side& side) {
        const Inbox<std::uint64_t> ended;
        side.peer.send({}, 1).then(Link{side.peer, ended});
        EXPECT_EQ(ended.take(), length);
      },
      [](Side& side) {
        for (std::uint64_t i = 0; i < length; ++i) side.peer.receive({}, 1).get();
      });
}

TEST_P(Callbacks, NeverRunTwoAtOnce) {
  pair([](Side& side) {
    static constexpr int threads = 4;
    static constexpr int rounds = 300;
    std::atomic<int> inside = 0;
    int calls = 0;  // Not atomic, so that ThreadSanitizer checks the ordering too.
    const Inbox<bool> all_ran;
    const auto callback = [&, all_ran](const Completion&) {
      EXPECT_EQ(++inside, 1);
      side.worker.progress();
      std::this_thread::yield();
      --inside;
      if (++calls == 2 * threads * rounds) all_ran(true);
    };
    std::vector<std::jthread> callers;
    for (Tag tag = 0; tag < threads; ++tag) {
      callers.emplace_back([&, tag] {
        for (int round = 0; round < rounds; ++round) {
          side.peer.receive({}, tag).then(callback);
          side.peer.send({}, tag).then(callback);
        }
      });
    }
    all_ran.take();
  });
}

TEST_P(Callbacks, BlockingIsAnErrorAndLeavesTheOperationRunning) {
  pair([](Side& side) {
    Worker another{Settings{}};
    std::array pending{side.peer.receive({}, 1)};
    const Request elsewhere = another.receive({}, 1);
    const Request finished = side.peer.send({}, 2);
    finished.get();
    in_callback(side.worker, [&] {
      EXPECT_FALSE(pending[0].test());
      EXPECT_EQ(pending[0].wait().error, Errc::blocked_in_callback);
      EXPECT_EQ(pending[0].wait().error, std::errc::resource_deadlock_would_occur);
      EXPECT_EQ(pending[0].wait_for(1h).value_or(Completion{}).error, Errc::blocked_in_callback);
      EXPECT_EQ(error_of([&] { pending[0].get(); }).code(), Errc::blocked_in_callback);
      EXPECT_EQ(wait_all(pending), Errc::blocked_in_callback);
      EXPECT_EQ(error_of([&] { return wait_any(pending); }).code(), Errc::blocked_in_callback);
      EXPECT_EQ(elsewhere.wait().error, Errc::blocked_in_callback);
      EXPECT_EQ(finished.wait().error, success);
    });
    side.other.meet();
    side.peer.send({}, 1).get();
    EXPECT_EQ(pending[0].wait().error, success);
  });
}

TEST_P(Callbacks, OneThatThrowsIsLoggedAndHarmsNothing) {
  const LogRecord log;
  settings.log_sink = log;
  pair([&](Side& side) {
    side.peer.receive({}, 1).then([](const Completion&) { throw std::runtime_error("kaboom"); });
    side.peer.receive({}, 1).then([](const Completion&) { throw 7; });
    const Inbox<Completion> after;
    side.peer.receive({}, 1).then(after);
    side.other.meet();
    for (int i = 0; i < 3; ++i) side.peer.send({}, 1).get();
    EXPECT_EQ(after.take().error, success);
    EXPECT_THAT(log.at(LogLevel::error), testing::HasSubstr("kaboom"));
    side.sync();
  });
}

// For a parent whose callback on tag 1 closes something.
void trigger_and_see_the_close(Side& side) {
  side.other.meet();
  side.peer.send({}, 1).get();
  EXPECT_EQ(receive_word(side.peer, 2), 5U);
  EXPECT_EQ(side.peer.receive({}, 3).wait().error, Errc::peer_closed);
}

constexpr std::uint64_t last_word = 5;

TEST_P(Callbacks, OneMayCloseItsPeer) {
  pair(
      [](Side& side) {
        const Inbox<Completion> closed;
        side.peer.receive({}, 1).then([closed](const Completion& done) {
          done.source.send(one(last_word), 2).detach();
          done.source.close().then(closed);
        });
        side.other.meet();
        EXPECT_EQ(closed.take().error, success);
      },
      trigger_and_see_the_close);
}

TEST_P(Callbacks, OneMayCloseItsWorker) {
  pair(
      [](Side& side) {
        const Inbox<Completion> closed;
        side.peer.receive({}, 1).then([&side, closed](const Completion& done) {
          done.source.send(one(last_word), 2).detach();
          side.worker.close().then(closed);
        });
        side.other.meet();
        EXPECT_EQ(closed.take().error, success);
      },
      trigger_and_see_the_close);
}

TEST_P(Callbacks, OneMayDestroyItsWorker) {
  pair(
      [](Side& side) {
        const Request pending = side.worker.receive({}, 9);
        const Inbox<bool> destroyed;
        side.peer.receive({}, 1).then([&side, destroyed](const Completion& done) {
          done.source.send(one(last_word), 2).detach();
          { const Worker doomed(std::move(side.worker)); }
          destroyed(true);
        });
        side.other.meet();
        EXPECT_EQ(pending.wait().error, Errc::closed);
        destroyed.take();
      },
      trigger_and_see_the_close);
}

TEST_P(Callbacks, OneMayAbortItsPeerWithMessagesStillArriving) {
  pair(
      [](Side& side) {
        const Inbox<Completion> ended;
        side.peer.receive({}, 1).then([](const Completion& done) { done.source.abort(); });
        side.peer.receive({}, 2).then(ended);
        side.other.meet();
        EXPECT_EQ(ended.take().error, Errc::cancelled);
      },
      [](Side& side) {
        side.other.meet();
        while (!side.peer.send({}, 1).wait().error) {
        }
        EXPECT_EQ(side.peer.receive({}, 1).wait().error, Errc::peer_lost);
      });
}

// Each callback holds its own worker while it calls the other: the shape of a lock-order deadlock.
TEST_P(Callbacks, ThoseOfTwoWorkersMayCallEachOther) {
  std::array workers{Worker(settings), Worker(opposite())};
  const Peer outward = join(workers[0], listen(workers[1]));
  const std::array peers{outward, admit(workers[1])};
  for (int round = 0; round < 50; ++round) {
    const std::array<Inbox<bool>, 2> entered;
    const auto call_across = [&](std::size_t from) {
      in_callback(workers.at(from), [&] {
        entered.at(from)(true);
        entered.at(1 - from).take();
        peers.at(1 - from).send({}, 1).detach();
        EXPECT_FALSE(workers.at(1 - from).try_probe(2));
      });
    };
    {
      const std::jthread second(call_across, 1);
      call_across(0);
    }
    for (const Peer peer : peers) ASSERT_EQ(peer.receive({}, 1).wait().error, success);
  }
}

TEST_P(Callbacks, PeerEventsReportArrivalsAndOnlyUnaskedEndings) {
  const Inbox<Peer> arrived;
  const Inbox<std::pair<Peer, std::error_code>> lost;
  Worker worker(settings);
  worker.on_peer_arrived(arrived);
  worker.on_peer_lost([=](Peer peer, const Error& cause) { lost({peer, cause.code()}); });

  if (Process* parent = Process::parent()) {
    const std::string at = parent->hear();
    const Peer first = join(worker, at);
    EXPECT_EQ(arrived.take(), first);
    parent->meet();
    send_word(first, 5, 1);
    first.close().get();

    parent->meet();
    const Peer second = join(worker, at);
    EXPECT_EQ(lost.take(), std::pair(second, make_error_code(Errc::peer_closed)));
    join(worker, at);
    parent->tell();
    parent->hear();
    return;
  }
  Process child = Process::spawn();
  child.tell(listen(worker));
  const Peer first = arrived.take();
  EXPECT_EQ(first, admit(worker));
  child.meet();
  EXPECT_EQ(lost.take(), std::pair(first, make_error_code(Errc::peer_closed)));
  EXPECT_EQ(receive_word(first, 1), 5U);

  child.meet();
  const Peer second = admit(worker);
  EXPECT_EQ(arrived.take(), second);
  second.close().get();

  const Peer third = arrived.take();
  child.hear();
  child.kill();
  EXPECT_EQ(lost.take(), std::pair(third, make_error_code(Errc::peer_lost)));
  worker.close().wait();
  EXPECT_EQ(arrived.size() + lost.size(), 0U);
}

TEST(CallbacksWithNoWorker, ALongChainDoesNotGrowTheStack) {
  int left = 200'000;
  std::function<void(const Completion&)> again = [&](const Completion&) {
    if (--left > 0) Peer().send({}, 1).then(std::ref(again));
  };
  again({});
  EXPECT_EQ(left, 0);
}

}  // namespace
}  // namespace headway::test
