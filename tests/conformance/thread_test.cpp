// Any number of threads on one worker.
#include "conformance/fixture.hpp"

namespace headway::test {
namespace {

using Threads = Conformance;
INSTANTIATE_TEST_SUITE_P(, Threads, testing::ValuesIn(routes()), testing::PrintToStringParamName());

// Runs `body(index)` on `count` threads at once.
void on_threads(Tag count, const std::function<void(Tag)>& body) {
  std::vector<std::jthread> threads;
  for (Tag index = 0; index < count; ++index) {
    threads.emplace_back([&body, index] { EXPECT_NO_THROW(body(index)); });
  }
}

TEST_P(Threads, EachKeepsItsOwnStreamInOrder) {
  pair([](Side& side) {
    on_threads(6, [&](Tag tag) {
      for (std::uint64_t round = 0; round < trimmed(20U, scaled(120U, 5000U)); ++round) {
        const std::uint64_t seed = round * 10 + tag;
        const Bytes out = pattern(each_protocol.at(round % 11 % 4), seed);
        const Bytes in(out.size());
        const std::array requests{side.peer.send(out, tag), side.worker.receive(in, tag)};
        while (tag % 3 == 0 && !requests[1].test()) std::this_thread::yield();
        ASSERT_EQ(wait_all(requests), success);
        ASSERT_TRUE(holds(in, seed));
      }
    });
  });
}

TEST_P(Threads, CompetingReceiversTakeEachMessageOnce) {
  constexpr std::uint64_t threads = 4;
  constexpr std::uint64_t each = 2000;
  pair(
      [](Side& side) {
        std::vector<std::atomic<int>> seen(threads * each);
        on_threads(threads, [&](Tag index) {
          for (std::uint64_t i = 0; i < each; ++i) {
            std::uint64_t word = 0;
            Message message;
            if (index % 2 == 0) side.worker.claim(message, 1).get();
            (message ? message.receive(one(word)) : side.worker.receive(one(word), 1)).get();
            ++seen.at(word);
          }
        });
        for (const std::atomic<int>& count : seen) ASSERT_EQ(count, 1);
      },
      [](Side& side) {
        on_threads(threads, [&](Tag index) {
          for (std::uint64_t i = 0; i < each; ++i) send_word(side.peer, index * each + i, 1);
        });
      });
}

// Whichever waiter watches the transport must hand that duty on when it leaves.
TEST_P(Threads, ManyBlockedWaitersWakeOneByOne) {
  constexpr Tag count = 32;
  pair(
      [](Side& side) {
        on_threads(count,
                   [&](Tag tag) { send_word(side.peer, receive_word(side.peer, tag), count); });
      },
      [](Side& side) {
        std::this_thread::sleep_for(100ms);
        for (Tag i = 0; i < count; ++i) {
          send_word(side.peer, i, i * 7 % count);
          ASSERT_EQ(receive_word(side.peer, count), i);
          std::this_thread::sleep_for(i % 3 * 1ms);
        }
      });
}

TEST_P(Threads, SeveralWaitForOneRequestAndAnotherCancelsIt) {
  pair([](Side& side) {
    for (int round = 0; round < 30; ++round) {
      const Request request = side.peer.receive({}, 1);
      on_threads(4, [&](Tag index) {
        if (index == 3) {
          std::this_thread::sleep_for(round * 100us);
          request.cancel();
        }
        EXPECT_EQ(request.wait().error, Errc::cancelled);
      });
    }
  });
}

// One thread runs alone for long enough to be favoured, and others keep breaking in.
TEST_P(Threads, OccasionalCallersInterruptABusyOne) {
  static constexpr std::uint64_t visits = 100;
  pair(
      [](Side& side) {
        std::atomic<bool> visiting = true;
        const std::jthread visitors([&] {
          for (std::uint64_t visit = 0; visit < visits; ++visit) {
            std::this_thread::sleep_for(1ms);
            // A new thread each time, so that the worker also sees threads exit.
            on_threads(1, [&](Tag) { send_word(side.peer, visit, 2); });
          }
          visiting = false;
        });
        for (std::uint64_t word = 1; visiting; ++word) send_word(side.peer, word, 1);
        send_word(side.peer, 0, 1);
      },
      [](Side& side) {
        std::array<std::uint64_t, 3> next{0, 1, 0};  // By tag.
        for (std::uint64_t word = 0;;) {
          const Tag tag = side.peer.receive(one(word), 0, {.mask = any_tag}).get().tag;
          if (tag == 1 && word == 0) break;
          ASSERT_EQ(word, next.at(tag)++);
        }
        EXPECT_EQ(next[2], visits);
      });
}

TEST_P(Threads, AWorkerOutlivesTheThreadThatUsedItMost) {
  pair([](Side& side) {
    for (int generation = 0; generation < 5; ++generation) {
      on_threads(1, [&](Tag) {
        for (std::uint64_t i = 0; i < 2000; ++i) send_word(side.peer, i, 1);
        for (std::uint64_t i = 0; i < 2000; ++i) ASSERT_EQ(receive_word(side.peer, 1), i);
      });
    }
    side.sync();
  });
}

TEST_P(Threads, DestroyingTheWorkerWakesWaitersAndFailsLaterCalls) {
  pair(
      [](Side& side) {
        on_threads(6, [&](Tag index) {
          if (index == 0) {
            std::this_thread::sleep_for(moment);
            const Worker doomed(std::move(side.worker));
          } else if (index == 1) {
            while (!side.peer.send({}, 2).wait().error) std::this_thread::yield();
          } else {
            EXPECT_THAT(side.peer.receive({}, 1).wait().error,
                        testing::AnyOf(Errc::closed, Errc::no_such_peer));
          }
        });
      },
      [](Side& side) { EXPECT_EQ(side.peer.receive({}, 1).wait().error, Errc::peer_closed); });
}

}  // namespace
}  // namespace headway::test
