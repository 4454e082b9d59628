// The parts of `headway perf` that a well-behaved run never shows.
#include <headway/headway.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <memory>
#include <stdexcept>

#include "perf/active.hpp"
#include "perf/client.hpp"
#include "perf/histogram.hpp"
#include "perf/one_sided.hpp"
#include "perf/payload.hpp"
#include "perf/plan.hpp"
#include "perf/server.hpp"
#include "text.hpp"

namespace headway::cli::perf {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(PerfSizes, ARangeDoublesAndKeepsBothEnds) {
  EXPECT_THAT(parse_sizes("0..5"), ElementsAre(0, 1, 2, 4, 5));
  EXPECT_THAT(parse_sizes(" 0.5k .. 1 KiB, 8..8"), ElementsAre(512, 1024, 8));
  EXPECT_EQ(parse_sizes("1..18446744073709551615").size(), 65U);
}

TEST(PerfText, KeepsThreeDigits) {
  EXPECT_EQ(time_text(97.46e-9), "97.5 ns");
  EXPECT_EQ(time_text(999.7e-6), "1.00 ms");
  EXPECT_EQ(rate_text(123.4e9, "B"), "123 GB/s");
  EXPECT_EQ(size_text(1500), "1500 B");
}

TEST(PerfHistogram, GivesPercentilesToAFifthOfAPercent) {
  Histogram times;
  for (int i = 1000; i >= 1; --i) times.add(i * 1ms);
  EXPECT_NEAR(times.percentile(50).count(), 0.5, 0.001);
  EXPECT_NEAR(times.percentile(99).count(), 0.99, 0.002);
  EXPECT_DOUBLE_EQ(times.total().count(), 500.5);
}

TEST(PerfPayload, NoticesAnyWrongByteAndAStaleMessage) {
  for (const std::size_t size : {1U, 8U, 13U, 4096U, 4109U}) {
    Payload sent(size);
    sent.fill(7);
    sent.stamp(9);
    Payload got(size);
    std::ranges::copy(sent.to_send().bytes(), got.to_receive().bytes().begin());
    const auto check = [&] {
      got.check_stamp({.size = size}, 9);
      got.check_filling(7);
    };
    EXPECT_NO_THROW(check());
    EXPECT_THROW(got.check_stamp({.size = size}, 10), std::runtime_error);
    EXPECT_THROW(got.check_stamp({.size = size - 1}, 9), std::runtime_error);
    for (std::byte& byte : got.to_receive().bytes()) {
      byte ^= std::byte{1};
      EXPECT_THROW(check(), std::runtime_error);
      byte ^= std::byte{1};
    }
  }
}

TEST(PerfStep, EveryFieldButTheSeedIsChecked) {
  const StepWords good = encode({.size = 8, .seed = 77});
  EXPECT_EQ(encode(decode(good)), good);
  for (std::size_t i = 0; i < good.size(); ++i) {
    StepWords bad = good;
    bad.at(i) = ~std::uint64_t{0};
    if (good.at(i) != 77) {
      EXPECT_THROW(decode(bad), std::runtime_error) << i;
    }
  }
}

TEST(PerfStep, FetchAddTakesOnlyAWord) {
  EXPECT_NO_THROW(decode(encode({.test = perf::Test::fetch_add, .size = 4})));
  EXPECT_THROW(decode(encode({.test = perf::Test::fetch_add, .size = 2})), std::runtime_error);
}

TEST(PerfServer, TellsTheClientWhyItRefuses) {
  Worker listening;
  Server server(listening);
  Worker connecting;
  const Peer peer = connecting.connect(listening.listen("127.0.0.1:0"));
  const StepWords words = encode({.size = std::size_t{1} << 60U});
  peer.send(words, step_tag).get();
  EXPECT_THROW(server.serve(), std::runtime_error);

  std::string verdict(longest_verdict, ' ');
  peer.receive(verdict, verdict_tag).get();
  EXPECT_THAT(verdict, HasSubstr("too large"));
}

TEST(PerfClient, ReportsDamageThatTheServerFinds) {
  Worker listening;
  Server server(listening);
  Worker connecting;
  const Peer peer = connecting.connect(listening.listen("127.0.0.1:0"));
  const std::array<std::byte, 8> damaged{};
  peer.send(damaged, data_tag).get();
  auto serving = std::async(std::launch::async, [&] {
    EXPECT_THROW(server.serve(), std::runtime_error);
    listening.close().wait();
  });

  Client client(peer);
  EXPECT_THAT([&] { client.measure({.test = perf::Test::rate, .size = 8}, 1s, [](double) {}); },
              ThrowsMessage<std::runtime_error>(HasSubstr("arrived damaged")));
}

// One side of a workload is the real one, and the test plays the other badly.
class PerfDamage : public testing::Test {
 protected:
  PerfDamage() {
    server.send({}, step_tag).get();
    client = listening.receive({}, step_tag).get().source;
  }

  Worker listening;
  Worker connecting;
  Peer server = connecting.connect(listening.listen("127.0.0.1:0"));
  Peer client;
};

TEST_F(PerfDamage, TheTargetNoticesAccessesThatNeverCame) {
  Target target(listening, client);
  for (const Memory memory : {Memory::allocated, Memory::ordinary}) {
    Step step{.test = perf::Test::put, .size = 8, .seed = 1, .memory = memory};
    send_signal(server);
    EXPECT_THAT([&] { target.answer(step); },
                ThrowsMessage<std::runtime_error>(HasSubstr("arrived damaged")));
    step.test = perf::Test::fetch_add;
    send_signal(server);
    EXPECT_THAT([&] { target.answer(step); },
                ThrowsMessage<std::runtime_error>(HasSubstr("held 1 where 513 was due")));
  }
}

TEST_F(PerfDamage, TheInitiatorNoticesAWrongRegion) {
  const Region zeros = listening.allocate(8);
  const RemoteRegion description = zeros.description();
  Side side(server);
  side.prepare({.test = perf::Test::get, .size = 8, .seed = 1, .window = 1});
  Histogram times;
  client.send(std::span(&description, 1), signal_tag).get();
  EXPECT_THAT([&] { drive_get(side, times); },
              ThrowsMessage<std::runtime_error>(HasSubstr("arrived damaged")));
  client.send(std::span(&description, 1), signal_tag).get();
  EXPECT_THAT([&] { drive_fetch_add(side, times); },
              ThrowsMessage<std::runtime_error>(HasSubstr("held 0 where 1 was due")));
}

TEST_F(PerfDamage, TheHandlerNoticesAWrongPayloadAnnouncedOrNot) {
  for (const std::size_t size : {8U, 100'000U}) {
    const Step step{.test = perf::Test::active, .size = size, .seed = 1, .window = 2};
    const auto responder = std::make_shared<Responder>(listening, client);
    auto answering = std::async(std::launch::async, [&] { responder->answer(step); });
    Side side(server);
    side.prepare(step).step.seed = 2;
    Histogram times;
    drive_active(side, times);
    EXPECT_THAT([done = answering.share()] { done.get(); },
                ThrowsMessage<std::runtime_error>(HasSubstr("arrived damaged")));
  }
}

}  // namespace
}  // namespace headway::cli::perf
