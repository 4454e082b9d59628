// Taking memory back from an adapter that is using it. These need the guest's slow link.
#include "verbs/transfer.hpp"

#include <cstring>
#include <deque>

namespace headway::test {
namespace {

enum class Victim { send, receive, put, get };

std::ostream& operator<<(std::ostream& out, Victim victim) {
  return out << std::array{"send", "receive", "put", "get"}.at(static_cast<std::size_t>(victim));
}

Way way_of(Victim victim) {
  return std::array{Way::send, Way::send, Way::put, Way::get}.at(static_cast<std::size_t>(victim));
}

bool writes_own_memory(Victim victim) { return victim == Victim::receive || victim == Victim::get; }

// What a source holds once its operation has let go of it.
constexpr int reused = 0x5a;

void reuse(const Bytes& source) { std::memset(source.begin(), reused, source.size()); }

bool saw_reuse(const Bytes& sink) {
  const std::string run(32, reused);
  return memmem(sink.begin(), sink.size(), run.data(), run.size()) != nullptr;
}

class Cancelling : public Guest, public testing::WithParamInterface<Victim> {};
INSTANTIATE_TEST_SUITE_P(, Cancelling,
                         testing::Values(Victim::send, Victim::receive, Victim::put, Victim::get),
                         testing::PrintToStringParamName());

class CancellingOnSiw : public Siw, public testing::WithParamInterface<Victim> {};
INSTANTIATE_TEST_SUITE_P(, CancellingOnSiw,
                         testing::Values(Victim::send, Victim::receive, Victim::put, Victim::get),
                         testing::PrintToStringParamName());

void cancel_in_mid_flight(Pair& pair, Victim victim) {
  Transfer doomed(pair, way_of(victim), lengthy);
  std::deque<Transfer> beside;
  for (const Way way : each_way) {
    for (const std::size_t size : {1_KiB, large}) beside.emplace_back(pair, way, size);
  }
  doomed.start_partly();
  for (Transfer& transfer : beside) transfer.start();

  const Request& cancelled = victim == Victim::receive ? doomed.received : doomed.request;
  cancelled.cancel();
  if (writes_own_memory(victim)) {
    wipe(doomed.sink);
  } else {
    reuse(doomed.source);
  }
  EXPECT_EQ(cancelled.wait().error, Errc::cancelled);
  if (doomed.way == Way::send) {
    EXPECT_EQ(outcome(victim == Victim::send ? doomed.received : doomed.request).error,
              Errc::cancelled_by_peer);
  }
  for (const Transfer& transfer : beside) EXPECT_TRUE(transfer.arrives());
  EXPECT_EQ(outcome(pair.to_far.flush()).error, success);
  EXPECT_FALSE(saw_reuse(doomed.sink));

  // By now the other side's memory is free as well.
  if (!writes_own_memory(victim)) wipe(doomed.sink);
  EXPECT_TRUE(zero_copy_works(pair));
  EXPECT_TRUE(untouched(doomed.sink));
}

TEST_P(Cancelling, InMidFlightFreesTheBufferAndHarmsNothingElse) {
  Pair pair(near, far);
  cancel_in_mid_flight(pair, GetParam());
}

TEST_P(CancellingOnSiw, InMidFlightFreesTheBufferAndHarmsNothingElse) {
  Pair pair(near, far);
  cancel_in_mid_flight(pair, GetParam());
}

// Both sides call this.
void expect_zero_copy_again(Side& side) {
  const Bytes out = pattern(large, 2);
  const Bytes in(large);
  side.sync();
  const std::uint64_t before = side.peer.statistics().zero_copy_bytes;
  const Request received = side.peer.receive(in, 2);
  EXPECT_EQ(outcome(side.peer.send(out, 2)).error, success);
  EXPECT_EQ(outcome(received).error, success);
  EXPECT_TRUE(holds(in, 2));
  EXPECT_EQ(side.peer.statistics().zero_copy_bytes - before, large);
}

TEST_P(Cancelling, NeedsNothingOfAStoppedPeer) {
  const Victim victim = GetParam();
  const bool inward = writes_own_memory(victim);
  pair(
      [&](Side& side) {
        const Bytes memory = inward ? Bytes(lengthy) : pattern(lengthy, 1);
        Request request;
        if (victim == Victim::send) request = side.peer.send(memory, 1);
        if (victim == Victim::receive) request = side.peer.receive(memory, 1);
        if (victim == Victim::put) request = side.peer.put(memory, take(side.peer), 0);
        if (victim == Victim::get) request = side.peer.get(memory, take(side.peer), 0);
        if (inward) {
          await_first_byte(memory);
        } else {
          side.other.hear();
        }
        side.other.stop();
        request.cancel();
        if (inward) {
          wipe(memory);
        } else {
          reuse(memory);
        }
        EXPECT_EQ(request.wait().error, Errc::cancelled);
        std::this_thread::sleep_for(5 * moment);
        side.other.resume();
        expect_zero_copy_again(side);
        if (inward) {
          EXPECT_TRUE(untouched(memory));
        }
      },
      [&](Side& side) {
        const Bytes memory = inward ? pattern(lengthy, 1) : Bytes(lengthy);
        Region region;
        Request request;
        if (way_of(victim) == Way::send) {
          request = inward ? side.peer.send(memory, 1) : side.peer.receive(memory, 1);
        } else {
          region = side.worker.register_buffer(memory);
          give(side.peer, region);
        }
        if (!inward) {
          await_first_byte(memory);
          side.other.tell();
        }
        if (request) {
          EXPECT_EQ(outcome(request).error, Errc::cancelled_by_peer);
        }
        expect_zero_copy_again(side);
        EXPECT_FALSE(saw_reuse(memory));
      });
}

class Revocation : public Verbs {};

// The sender wakes to find leave to write, and after it the news that the leave was withdrawn.
TEST_F(Revocation, ASenderThatResumesCannotWriteToACancelledReceive) {
  pair(
      [](Side& side) {
        expect_zero_copy_again(side);
        const Bytes in(large);
        side.peer.probe(1).get();
        side.other.stop();
        const Request received = side.peer.receive(in, 1);
        EXPECT_FALSE(received.wait_for(moment));
        received.cancel();
        EXPECT_EQ(received.wait().error, Errc::cancelled);
        side.other.resume();
        expect_zero_copy_again(side);
        EXPECT_TRUE(untouched(in));
      },
      [](Side& side) {
        expect_zero_copy_again(side);
        const Bytes out = pattern(large, 1);
        EXPECT_EQ(outcome(side.peer.send(out, 1)).error, Errc::cancelled_by_peer);
        expect_zero_copy_again(side);
      });
}

TEST_F(Revocation, DeregisteringUnderAStreamOfAccessesGivesBadKey) {
  constexpr std::size_t window = 8;
  Pair pair(near, far);
  for (const Way way : {Way::put, Way::get}) {
    for (const std::size_t size : {1_KiB, large}) {
      SCOPED_TRACE(testing::Message() << way << " of " << size);
      Transfer stream(pair, way, size);
      Transfer beside(pair, way, large);
      const RemoteRegion region = stream.region.description();
      const auto access = [&] {
        return way == Way::put ? pair.to_far.put(stream.source, region, 0)
                               : pair.to_far.get(stream.sink, region, 0);
      };
      std::vector<Request> requests;
      for (std::size_t i = 0; i < window; ++i) requests.push_back(access());
      beside.start();
      EXPECT_EQ(outcome(requests.front()).error, success);
      for (std::size_t i = 0; i < window; ++i) requests.push_back(access());

      stream.region.deregister();
      if (way == Way::put) {
        wipe(stream.sink);
      } else {
        reuse(stream.source);
      }
      const Request late = access();
      for (const Request& request : requests) {
        EXPECT_THAT(outcome(request).error,
                    testing::AnyOf(testing::Eq(success), testing::Eq(Errc::bad_key)));
      }
      EXPECT_EQ(outcome(late).error, Errc::bad_key);
      EXPECT_TRUE(beside.arrives());
      EXPECT_TRUE(zero_copy_works(pair));
      EXPECT_TRUE(way == Way::put ? untouched(stream.sink) : holds(stream.sink, stream.seed));
    }
  }
}

}  // namespace
}  // namespace headway::test
