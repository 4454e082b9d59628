// Failures of an adapter that software devices never have, injected by the strict layer.
#include "verbs/traffic.hpp"

#include <optional>

namespace headway::test {
namespace {

using testing::HasSubstr;

// Operations that cannot finish by themselves, and how each ended.
class Stuck {
 public:
  explicit Stuck(Peer peer) {
    const auto note = [ended = ended_](const Completion& done) { ended(done.error); };
    peer.receive(in_, 1).then(note);
    peer.send(out_, 2).then(note);
    peer.send({}, 3, {.synchronous = true}).then(note);
  }
  Stuck(const Stuck&) = delete;
  Stuck& operator=(const Stuck&) = delete;
  ~Stuck() { EXPECT_EQ(ended_.size(), 0) << "an operation ended twice"; }

  void expect_failure(Errc code) const {
    for (int operation = 0; operation < 3; ++operation) EXPECT_EQ(ended_.take(), code);
  }

 private:
  Bytes in_{large};
  Bytes out_ = pattern(large, 1);
  Inbox<std::error_code> ended_;
};

// Keep-alive is too slow here to be what notices.
Settings patient(Settings settings) {
  settings.keep_alive = 4 * patience;
  return settings;
}

struct FatalEvent {
  const char* name;
  ibv_event_type event;
  const char* cause;  // As ibv_event_type_str has it.
};

class AdapterFails : public Guest, public testing::WithParamInterface<FatalEvent> {};

TEST_P(AdapterFails, AndTakesOnlyItsOwnConnections) {
  std::optional<Stuck> stuck;  // It outlives the workers.
  {
    Worker hub(patient(or_tcp(near)));
    Worker victim(patient(far));
    Worker over_tcp(Settings{.transports = {"tcp"}});
    const std::string at = listen(hub);
    const Link lost = link_anyhow(victim, hub, at);
    const Link kept = link_anyhow(over_tcp, hub, at);
    exchange(lost, large);
    stuck.emplace(lost.back);
    const Request at_the_peer = lost.out.receive({}, 4, {.deadline = patience});

    ASSERT_EQ(strict::raise_event("rxe0", GetParam().event), 1);
    stuck->expect_failure(Errc::device_failed);
    EXPECT_THAT(failure_of(lost.back).what(),
                testing::AllOf(HasSubstr("rxe0"), HasSubstr(GetParam().cause)));
    EXPECT_EQ(at_the_peer.wait().error, Errc::peer_lost);
    exchange(kept, large);

    const Link renewed = link_anyhow(victim, hub, at);
    EXPECT_EQ(renewed.back.statistics().device, "rxe0:1");
    exchange(renewed, large);
  }
  EXPECT_TRUE(nothing_is_left());
}

TEST_P(AdapterFails, AndTheWorkersOtherAdapterGoesOn) {
  Settings both = near;
  both.devices = {"rxe0", "rxe1"};
  Worker hub(both);
  Worker on_first(near);
  Worker on_second(far);
  const std::string at = listen(hub);
  const Link lost = link_anyhow(on_first, hub, at);
  const Link kept = link_anyhow(on_second, hub, at);
  ASSERT_EQ(lost.back.statistics().device, "rxe0:1");
  ASSERT_EQ(kept.back.statistics().device, "rxe1:1");
  const Request doomed = lost.back.receive({}, 1, {.deadline = patience});
  const Request spared = kept.back.receive({}, 1, {.deadline = patience});

  ASSERT_EQ(strict::raise_event("rxe0", GetParam().event), 2);
  // Both ends are on the device, so either may notice first.
  EXPECT_THAT(doomed.wait().error, testing::AnyOf(Errc::device_failed, Errc::peer_lost));
  kept.out.send({}, 1).get();
  EXPECT_EQ(spared.wait().error, success);
  exchange(kept, large);
}

INSTANTIATE_TEST_SUITE_P(
    Events, AdapterFails,
    testing::Values(FatalEvent{"DeviceFatal", IBV_EVENT_DEVICE_FATAL, "local catastrophic error"},
                    FatalEvent{"CompletionQueue", IBV_EVENT_CQ_ERR, "CQ error"},
                    FatalEvent{"SharedQueue", IBV_EVENT_SRQ_ERR, "SRQ catastrophic error"}),
    [](const auto& each) { return each.param.name; });

class WorkFails : public Guest {
 protected:
  // `provoke` must end the connection, at rxe0's side.
  void expect_loss(const std::function<void(const Link&)>& provoke,
                   const std::string& cause) const {
    std::optional<Stuck> stuck;
    {
      Worker from(patient(near));
      Worker to(patient(far));
      const std::string at = listen(to);
      const Link lost = link_anyhow(from, to, at);
      stuck.emplace(lost.out);
      provoke(lost);
      stuck->expect_failure(Errc::peer_lost);
      EXPECT_THAT(failure_of(lost.out).what(), HasSubstr(cause));
      EXPECT_TRUE(eventually([&] { return lost.back.failure().has_value(); }));
      exchange(link_anyhow(from, to, at), large);
    }
    EXPECT_TRUE(nothing_is_left());
  }
};

TEST_F(WorkFails, ByAQueuePairsEvent) {
  expect_loss([](const Link&) { EXPECT_EQ(strict::raise_event("rxe0", IBV_EVENT_QP_FATAL), 1); },
              "local work queue catastrophic error");
}

TEST_F(WorkFails, ByAReceivesCompletion) {
  expect_loss(
      [](const Link& lost) {
        strict::fail_next_completion("rxe0", strict::Work::receive, IBV_WC_LOC_PROT_ERR);
        lost.back.send({}, 9).detach();
      },
      "local protection error");
}

TEST_F(WorkFails, ByARefusedPost) {
  expect_loss(
      [](const Link& lost) {
        strict::fail_next_post("rxe0", strict::Work::send, EMLINK);
        lost.out.send({}, 9).detach();
      },
      std::system_category().message(EMLINK));
}

TEST_F(WorkFails, OnALaneAndNoWrongDataIsDelivered) {
  for (const bool at_posting : {true, false}) {
    const Pair workers(near, far);
    if (at_posting) {
      strict::fail_next_post("rxe0", strict::Work::write);
    } else {
      strict::fail_next_completion("rxe0", strict::Work::write, IBV_WC_REM_ACCESS_ERR);
    }
    const Bytes out = pattern(large, 1);
    const Bytes in(large);
    const Request received = workers.to_near.receive(in, 1, {.deadline = patience});
    const std::error_code sent = workers.to_far.send(out, 1, {.deadline = patience}).wait().error;
    EXPECT_EQ(strict::waiting_faults(), 0);
    EXPECT_THAT(sent, testing::AnyOf(success, Errc::peer_lost));
    EXPECT_EQ(received.wait().error, sent);
    EXPECT_TRUE(sent || holds(in, 1));
  }
  EXPECT_TRUE(nothing_is_left());
}

TEST_F(WorkFails, NotByEventsThatOnlyInform) {
  const Pair workers(near, far);
  for (const ibv_event_type event :
       {IBV_EVENT_COMM_EST, IBV_EVENT_SQ_DRAINED, IBV_EVENT_PATH_MIG, IBV_EVENT_SRQ_LIMIT_REACHED,
        IBV_EVENT_PORT_ACTIVE, IBV_EVENT_LID_CHANGE, IBV_EVENT_GID_CHANGE, IBV_EVENT_SM_CHANGE}) {
    EXPECT_GT(strict::raise_event({}, event), 0);
  }
  EXPECT_TRUE(eventually([] { return strict::waiting_faults() == 0; }));
  workers.exchange(large);
}

}  // namespace
}  // namespace headway::test
