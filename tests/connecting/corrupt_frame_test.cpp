// A frame that breaks the wire format closes its own connection, and nothing else.
#include "connecting/fixture.hpp"
#include "connecting/wire.hpp"

#include <array>
#include <random>
#include <vector>

namespace headway::test {
namespace {

// Spelt out here, so that a change to the format shows as a failure.
enum Kind : std::uint8_t {
  eager = 1,
  eager_immediate,
  envelope,
  accept,
  withdraw,
  decline,
  credit,
  ask,
  answer,
  recall,
  surrender,
  closing,
  goodbye,
  farewell,
  data = 0xff,
};

constexpr std::uint64_t most = ~std::uint64_t{0};

std::string header(std::uint8_t kind, std::uint64_t word, std::size_t size) {
  return little_endian(kind, 1) + little_endian(size, 3) + little_endian(word, 8);
}

std::string frame(std::uint8_t kind, std::uint64_t word, const std::string& body = {}) {
  return header(kind, word, body.size()) + body;
}

std::string envelope_frame(Tag tag, std::uint64_t transfer, std::uint64_t size) {
  return frame(envelope, tag,
               little_endian(transfer, 8) + little_endian(size, 8) + std::string(16, '\0'));
}

// A client that reaches the server through a proxy, which can speak in its name.
struct Forger {
  static constexpr Tag after = 0xaf7e;

  explicit Forger(Server& server) : proxy(server.at), outward(client.connect(proxy.address())) {
    outward.send({}, after).get();
    inward = server.worker.receive({}, after).get().source;
  }

  // The server gets `frames`, and then a real message with the tag `after`.
  void inject(std::string frames) {
    proxy.edit([frames = std::move(frames)](const Proxy::Place& place, std::string& bytes) mutable {
      if (place.connection != 1) return;
      // The client would rightly object to answers to what it never sent.
      bytes = place.to_listener ? std::exchange(frames, {}) + bytes : "";
    });
    outward.send({}, after).detach();
  }

  Proxy proxy;
  Worker client{{.transports = {"tcp"}, .close_timeout = 1ms, .log_level = LogLevel::off}};
  Peer outward;
  Peer inward;
};

TEST(CorruptFrame, WellFormedForgeriesAreAccepted) {
  Server server;
  Forger forger(server);
  forger.inject(frame(eager, 7, little_endian(5, 8)) + envelope_frame(8, 1, 123));
  EXPECT_EQ(receive_word(forger.inward, 7), 5U);
  EXPECT_EQ(forger.inward.probe(8).get().size, 123U);
  EXPECT_EQ(forger.inward.receive({}, Forger::after).wait().error, success);
}

void expect_violation(Server& server, Forger& forger, const std::string& frames) {
  const Request pending = forger.inward.receive({}, Forger::after, {.deadline = patience});
  const Request anyone = server.worker.receive({}, 0xa11);
  forger.inject(frames);
  ASSERT_EQ(pending.wait().error, Errc::protocol_violation);
  EXPECT_EQ(pending.wait().error, std::errc::protocol_error);
  EXPECT_THAT(pending.wait().message(), HasSubstr("corrupt"));
  EXPECT_EQ(forger.outward.receive({}, 1).wait().error, std::errc::connection_reset);
  EXPECT_FALSE(anyone.test());
}

TEST(CorruptFrame, EachKindOfFaultIsAViolation) {
  const std::vector<std::pair<const char*, std::string>> faults{
      {"kind zero", frame(0, 0)},
      {"an unknown kind", frame(0x7e, 0)},
      {"the longest length", header(eager, 1, 0xff'ffff)},
      {"the longest data", header(data, 1, 0xff'ffff)},
      {"an eager message over the limit", frame(eager, 1, std::string(64_KiB + 1, 'x'))},
      {"immediate data cut short", frame(eager_immediate, 1, "1234567")},
      {"an envelope cut short", frame(envelope, 1, "12345678")},
      {"an envelope out of sequence", envelope_frame(1, 2, 100)},
      {"a repeated envelope", envelope_frame(1, 1, 100) + envelope_frame(1, 1, 100)},
      {"data that was never announced", frame(data, 9, "x")},
      {"accepting what was never offered", frame(accept, 9, little_endian(1, 8))},
      {"a body on a control frame", frame(credit, 1, "x")},
      {"credit that overflows", frame(credit, most) + frame(credit, most)},
      {"surrendering more than was granted", frame(surrender, most)},
      {"goodbye before closing", frame(goodbye, 0)},
      {"farewell before goodbye", frame(farewell, 0)},
  };
  Server server;
  for (const auto& [name, frames] : faults) {
    SCOPED_TRACE(name);
    Forger forger(server);
    expect_violation(server, forger, frames);
  }
}

TEST(CorruptFrame, OverspendingTheBudgetIsAViolation) {
  Server server({.eager_memory = 64_KiB});
  Forger forger(server);
  std::string frames;
  for (int i = 0; i < 100; ++i) frames += frame(eager, 1, std::string(1_KiB, 'x'));
  expect_violation(server, forger, frames);
}

TEST(CorruptFrame, ExceedingTheEnvelopeLimitIsAViolation) {
  Server server;
  Forger forger(server);
  std::string frames;
  for (std::uint64_t transfer = 1; transfer <= 65'537; ++transfer) {
    frames += envelope_frame(1, transfer, 100);
  }
  expect_violation(server, forger, frames);
}

TEST(CorruptFrame, SurplusDataNeverOverrunsAReceive) {
  Server server;
  Forger forger(server);
  const Bytes in(200);
  const Request received = forger.inward.receive(in.first(100), 1);
  expect_violation(server, forger,
                   envelope_frame(1, 1, 100) + frame(data, 1, std::string(200, 'x')));
  EXPECT_TRUE(untouched(in.from(100)));
}

TEST(CorruptFrame, AGreedyAcceptNeverReadsPastASend) {
  Server server;
  Forger forger(server);
  const Bytes out(1_MiB);
  const Request sent = forger.inward.send(out, 2);
  expect_violation(server, forger, frame(accept, 1, little_endian(out.size() + 1, 8)));
  EXPECT_EQ(sent.wait().error, Errc::protocol_violation);
}

TEST(CorruptFrame, AnAbsurdSizeAllocatesNothing) {
  Server server;
  Forger forger(server);
  forger.inject(envelope_frame(1, 1, most));
  const Completion done = forger.inward.receive({}, 1).wait();
  EXPECT_EQ(done.error, Errc::truncated);
  EXPECT_EQ(done.size, most);
}

TEST(CorruptFrame, RandomFramesHarmOnlyTheirConnection) {
  Server server;
  std::mt19937 random(1);
  constexpr std::array<std::uint64_t, 5> words{0, 1, 2, 100, most};
  for (int round = 0; round < 60; ++round) {
    Forger forger(server);
    const Bytes buffer(100_KiB);
    const std::array bound{forger.inward.receive(buffer.first(50), 1),
                           forger.inward.send(buffer.from(100), 2)};
    std::string frames;
    for (int i = 0; i < 20; ++i) {
      const auto kind = static_cast<std::uint8_t>(random() % 12);
      const std::uint64_t word = words.at(random() % words.size());
      const std::uint64_t amount = words.at(random() % words.size());
      if (kind == envelope) {
        frames += envelope_frame(word, 1 + random() % 2, amount);
      } else {
        const bool has_body = kind <= accept;
        frames += frame(kind == 0 ? std::uint8_t{data} : kind, word,
                        has_body ? little_endian(amount, 8) : "");
      }
    }
    expect_violation(server, forger, frames + frame(0, 0));
    for (const Request& request : bound) EXPECT_TRUE(request.test());
    EXPECT_TRUE(untouched(buffer.from(50)));
  }
}

}  // namespace
}  // namespace headway::test
