// Atomics: what each computes, and that they exclude each other whoever makes them.
#include "conformance/regions.hpp"

#include <algorithm>
#include <limits>

namespace headway::test {
namespace {

using Atomics = Conformance;
INSTANTIATE_TEST_SUITE_P(, Atomics, testing::ValuesIn(routes()), testing::PrintToStringParamName());

static_assert(AtomicWord<int> && AtomicWord<std::uint64_t> && AtomicWord<long long>);
static_assert(!AtomicWord<short> && !AtomicWord<double> && !AtomicWord<const int>);

template <class Word>
Word model(Atomic operation, Word word, Word operand) {
  using Bits = std::make_unsigned_t<Word>;
  switch (operation) {
    case Atomic::add:
      return static_cast<Word>(static_cast<Bits>(word) + static_cast<Bits>(operand));
    case Atomic::bit_and: return word & operand;
    case Atomic::bit_or: return word | operand;
    case Atomic::bit_xor: return word ^ operand;
    case Atomic::min: return std::min(word, operand);
    case Atomic::max: return std::max(word, operand);
    case Atomic::swap: break;
  }
  return operand;
}

// Posts every operation on every pair of telling values without waiting, so it checks order too.
template <class Word>
void check_against_model(Side& side, const Owned& mine, const RemoteRegion& theirs,
                         std::size_t offset) {
  SCOPED_TRACE(testing::Message() << (std::is_signed_v<Word> ? "int" : "uint") << 8 * sizeof(Word));
  constexpr Word top = static_cast<Word>(std::numeric_limits<std::make_signed_t<Word>>::min());
  // For 64 bits, the first two differ only in the upper half.
  constexpr std::array<Word, 5> values{0, top, static_cast<Word>(~top), static_cast<Word>(-1),
                                       static_cast<Word>(0x1234'5678'9abc'def1)};
  const Peer peer = side.peer;
  std::vector<Word> expected;
  std::array<Word, 1024> fetched{};
  auto word = static_cast<Word>(blank_word);
  // Where the next fetch goes, which leaves the word as `next`.
  const auto fetch = [&](Word next) -> Word& {
    expected.push_back(std::exchange(word, next));
    return fetched.at(expected.size() - 1);
  };
  const auto set = [&](Word value) {
    peer.fetch_atomic(fetch(value), Atomic::swap, theirs, offset, value).detach();
  };
  for (const Word start : values) {
    for (const Word operand : values) {
      for (const Atomic operation : {Atomic::add, Atomic::bit_and, Atomic::bit_or, Atomic::bit_xor,
                                     Atomic::min, Atomic::max, Atomic::swap}) {
        const Word result = model(operation, start, operand);
        set(start);
        peer.fetch_atomic(fetch(result), operation, theirs, offset, operand).detach();
        set(start);
        peer.atomic<Word>(operation, theirs, offset, operand).detach();
        word = result;
      }
      const auto desired = static_cast<Word>(0x8765'4321'8765'4321);
      const Word result = start == operand ? desired : start;
      set(start);
      peer.fetch_compare_swap(fetch(result), theirs, offset, operand, desired).detach();
      set(start);
      peer.compare_swap<Word>(theirs, offset, operand, desired).detach();
      word = result;
    }
  }
  const Completion last = peer.fetch_atomic(fetch(7), Atomic::swap, theirs, offset, 7).get();
  EXPECT_EQ(last.size, sizeof(Word));
  EXPECT_EQ(last.source, peer);
  peer.flush().get();
  const auto wrong = std::ranges::mismatch(expected, fetched);
  EXPECT_TRUE(wrong.in1 == expected.end())
      << "fetch " << wrong.in1 - expected.begin() << " gave " << *wrong.in2;
  EXPECT_EQ(fetched.at(expected.size()), Word{0});

  side.sync();
  EXPECT_EQ(mine.word<Word>(offset).exchange(static_cast<Word>(blank_word)), Word{7});
  EXPECT_TRUE(mine.all_blank());
  side.sync();
}

TEST_P(Atomics, EachAgreesWithAModelAndSparesItsNeighbours) {
  pair([](Side& side) {
    each_region(side, 64, [&](Owned& mine, const RemoteRegion& theirs) {
      check_against_model<std::uint32_t>(side, mine, theirs, 20);
      check_against_model<std::int32_t>(side, mine, theirs, 40);
      check_against_model<std::uint64_t>(side, mine, theirs, 24);
      check_against_model<std::int64_t>(side, mine, theirs, 56);
    });
  });
}

TEST_P(Atomics, TheyKeepTheirOrderWhileTheRegionGetsMapped) {
  pair([](Side& side) {
    each_region(side, 8, [&](Owned&, const RemoteRegion& theirs) {
      std::vector<std::uint64_t> previous(trimmed(100U, scaled(1000U, 200'000U)));
      for (std::uint64_t& word : previous) {
        side.peer.fetch_atomic(word, Atomic::add, theirs, 0, 1).detach();
        side.worker.progress();
      }
      side.peer.flush().get();
      for (std::size_t i = 0; i < previous.size(); ++i) ASSERT_EQ(previous[i], blank_word + i);
    });
  });
}

// Counts up by each means, in words of both sizes.
void contend(Peer peer, const RemoteRegion& region, std::uint64_t rounds) {
  std::uint32_t guess = 0;
  for (std::uint64_t round = 0; round < rounds; ++round) {
    for (int i = 0; i < 20; ++i) {
      peer.atomic<std::uint64_t>(Atomic::add, region, 0, 1).detach();
      // This changes nothing, unless it writes back a stale value.
      peer.atomic<std::uint64_t>(Atomic::max, region, 0, 0).detach();
    }
    for (std::uint32_t expected = ~guess; guess != expected;) {
      expected = guess;
      peer.fetch_compare_swap(guess, region, 8, expected, expected + 1).get();
    }
    ++guess;
  }
  peer.flush().get();
}

TEST_P(Atomics, NoUpdateIsLostAmongTransportsAndTheOwner) {
  const std::uint64_t rounds = trimmed(10U, scaled(50U, 10'000U));
  if (const Process* parent = Process::parent()) {
    settings.transports = {parent->hear()};
    Worker worker(settings);
    const Peer peer = worker.connect(parent->hear());
    for (RegionKey key = 0; key < each_backing.size(); ++key) {
      parent->hear();
      contend(peer, RemoteRegion(key), rounds);
      EXPECT_EQ(peer.transport(), settings.transports[0]);
      peer.atomic<std::uint32_t>(Atomic::add, RemoteRegion(key), 12, 1).get();
      parent->meet();
    }
    return;
  }
  settings.transports = {};
  Worker worker(settings);
  const std::string at = listen(worker);
  std::vector<Process> children;
  for (const char* transport : {"shm", "tcp", GetParam().transport.c_str()}) {
    children.push_back(Process::spawn());
    children.back().tell(transport);
    children.back().tell(at);
  }
  RegionKey key = 0;
  for (const Backing backing : each_backing) {
    const Owned owned(worker, backing, 16, {.key = key++});
    const auto sum = owned.word(0);
    const auto swapped = owned.word<std::uint32_t>(8);
    const auto finished = owned.word<std::uint32_t>(12);
    sum = swapped = finished = 0;
    for (const Process& child : children) child.tell();
    std::uint64_t own = 0;
    ASSERT_TRUE(eventually([&] {
      for (int i = 0; i < 2000; ++i, ++own) ++sum;
      return finished.load() == children.size();
    }));
    EXPECT_EQ(sum.load(), own + 20 * rounds * children.size()) << backing;
    EXPECT_EQ(swapped.load(), rounds * children.size()) << backing;
    for (const Process& child : children) child.meet();  // Their last atomics have returned.
  }
}

TEST_P(Atomics, ThreadsThatShareAPeerGetEachTicketOnce) {
  pair([](Side& side) {
    each_region(side, 8, [&](Owned&, const RemoteRegion& theirs) {
      const std::size_t each = trimmed(10U, scaled(50U, 10'000U));
      std::vector<std::uint64_t> tickets(3 * each);
      std::vector<std::jthread> threads;
      for (std::size_t first = 0; first < tickets.size(); first += each) {
        threads.emplace_back([&, first] {
          for (std::uint64_t& ticket : std::span(tickets).subspan(first, each)) {
            side.peer.fetch_atomic(ticket, Atomic::add, theirs, 0, 1).get();
          }
        });
      }
      threads.clear();
      std::ranges::sort(tickets);
      for (std::size_t i = 0; i < tickets.size(); ++i) ASSERT_EQ(tickets[i], blank_word + i);
    });
  });
}

}  // namespace
}  // namespace headway::test
