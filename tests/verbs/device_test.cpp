// Which transport and which adapter a connection takes.
#include "verbs/transfer.hpp"

namespace headway::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class Device : public Verbs {};
class GuestDevice : public Guest {};

void expect_devices(const Link& link, const std::string& out, const std::string& back) {
  EXPECT_EQ(link.out.statistics().device, out);
  EXPECT_EQ(link.back.statistics().device, back);
  exchange(link, 5_KiB);
}

void expect_devices(const Pair& pair, const std::string& near, const std::string& far) {
  expect_devices({pair.to_far, pair.to_near}, near, far);
}

TEST_F(Device, IsChosenByName) {
  Pair pair(near, far);
  EXPECT_THAT(pair.to_far.statistics().device, StartsWith(near_device()));
  EXPECT_THAT(pair.to_near.statistics().device, StartsWith(far_device()));
  EXPECT_THAT(pair.to_far.statistics().to_string(), HasSubstr(near_device()));
  EXPECT_TRUE(zero_copy_works(pair));
}

TEST_F(GuestDevice, IsChosenByPort) {
  expect_devices(Pair(settings_for("rxe1:1"), settings_for("rxe0:1")), "rxe1:1", "rxe0:1");
}

TEST_F(GuestDevice, IsChosenByInterface) {
  expect_devices(Pair(settings_for("veth1"), settings_for("veth0")), "rxe1:1", "rxe0:1");
}

TEST_F(GuestDevice, IsTheFirstOfTheListThatExists) {
  near.devices = {"absent0", "rxe1", "rxe0"};
  expect_devices(Pair(near, settings_for("rxe0")), "rxe1:1", "rxe0:1");
}

// Connects at an address of the guest, so that the handshake has a route to follow.
Link link_at(Worker& from, Worker& to, const std::string& host) {
  const Peer out = join(from, to.listen(host + ":0"));
  return {out, admit(to)};
}

Settings unnarrowed() { return {.transports = {"verbs"}, .allow_strangers = true}; }

TEST_F(GuestDevice, IsChosenByTheRouteOfTheHandshake) {
  for (const auto& [host, device] : {std::pair("192.0.2.1", "rxe0:1"), {"192.0.2.2", "rxe1:1"}}) {
    Worker client(unnarrowed());
    Worker server(unnarrowed());
    expect_devices(link_at(client, server, host), device, device);
  }
}

TEST_F(Device, IsFoundByWorkersThatMetOnLoopback) {
  near.devices.clear();
  const Pair pair(near, near);
  EXPECT_NE(pair.to_far.statistics().device, "");
  EXPECT_EQ(pair.to_far.statistics().device, pair.to_near.statistics().device);
  pair.exchange(large);
}

TEST_F(GuestDevice, OfAnUnnarrowedWorkerSuitsItsPeer) {
  near.devices.clear();
  for (const bool connects : {true, false}) {
    const Pair pair(connects ? near : far, connects ? far : near);
    EXPECT_THAT((connects ? pair.to_far : pair.to_near).statistics().device, StartsWith("rxe"));
    pair.exchange(5_KiB);
  }
}

TEST_F(Device, ANameThatMatchesNothingIsReportedOnEitherSide) {
  far.log_level = LogLevel::error;
  for (const std::string& name : {std::string("absent0"), near_device() + ":99"}) {
    SCOPED_TRACE(name);
    Settings narrowed = far;
    narrowed.devices = {name};
    EXPECT_FALSE(verbs_info(narrowed).available);
    EXPECT_THAT(verbs_info(narrowed).reason, HasSubstr("HEADWAY_DEVICES"));

    Worker without(narrowed);
    Worker with(far);
    for (const auto& [from, to] : {std::pair(&without, &with), {&with, &without}}) {
      const Error error =
          error_of([&, at = listen(*to), client = from] { client->connect(at).connected().get(); });
      EXPECT_EQ(error.code(), Errc::no_transport);
      EXPECT_THAT(error.what(), HasSubstr("HEADWAY_DEVICES"));
    }
  }
}

TEST_F(Device, ANameThatMatchesNothingLeavesTcp) {
  near.devices = {"absent0"};
  near.transports = far.transports = {"verbs", "tcp"};
  Worker client(near);
  Worker server(far);
  const Link made = link(client, server, "tcp");
  expect_devices(made, "", "");
  EXPECT_THAT(made.out.statistics().refused_transports,
              Contains(AllOf(StartsWith("verbs: "), HasSubstr("HEADWAY_DEVICES"))));
}

TEST_F(Device, SharedMemoryComesFirstOnOneHost) {
  near.transports = far.transports = {};
  Worker client(near);
  Worker server(far);
  expect_devices(link(client, server, "shm"), "", "");
}

TEST_F(Device, VerbsComesBeforeTcp) {
  near.transports = far.transports = {"tcp", "verbs"};
  Pair(near, far).exchange(8);
}

TEST_F(Device, AWorkerIsItsOwnPeer) {
  Worker worker(near);
  const Peer self = worker.connect(worker.address());
  self.send({}, 1).get();
  const Link loop{self, outcome(worker.receive({}, 1)).source};
  EXPECT_EQ(self.transport(), "verbs");
  for (const Way way : each_way) {
    for (const std::size_t size : {std::size_t{8}, 20_KiB, large}) {
      EXPECT_TRUE(Transfer(loop, worker, way, size).start().arrives());
    }
  }
}

TEST_F(GuestDevice, OneWorkerAndOneRegionServeTwoAdaptersAtOnce) {
  Worker hub(unnarrowed());
  Worker spoke(unnarrowed());
  const std::array links{link_at(hub, spoke, "192.0.2.1"), link_at(hub, spoke, "192.0.2.2")};
  expect_devices(links[0], "rxe0:1", "rxe0:1");
  expect_devices(links[1], "rxe1:1", "rxe1:1");

  const Bytes shared = pattern(large, 1);
  const Region region = hub.register_buffer(shared);
  const std::array sinks{Bytes(large), Bytes(large), Bytes(large), Bytes(large)};
  std::vector<Request> requests;
  for (std::size_t i = 0; i < links.size(); ++i) {
    requests.push_back(links[i].back.get(sinks[i], region.description(), 0));
    requests.push_back(links[i].back.receive(sinks[i + 2], 2));
    requests.push_back(links[i].out.send(shared, 2));
  }
  EXPECT_EQ(wait_all(requests, patience), success);
  for (const Bytes& sink : sinks) EXPECT_TRUE(holds(sink, 1));
  for (const Link& each : links) {
    EXPECT_EQ(each.out.statistics().zero_copy_bytes, large);
    EXPECT_EQ(each.back.statistics().zero_copy_bytes, large);
  }
}

TEST_F(GuestDevice, InfoFollowsThePort) {
  const auto expect_usable = [&] {
    const TransportInfo info = verbs_info(near);
    EXPECT_TRUE(info.available);
    EXPECT_EQ(info.reason, "");
    EXPECT_THAT(info.devices, ElementsAre("rxe0:1 RoCE veth0 192.0.2.1"));
  };
  expect_usable();
  {
    const LinkDown down;
    const TransportInfo info = verbs_info(near);
    EXPECT_FALSE(info.available);
    EXPECT_THAT(info.reason, HasSubstr("rxe0:1 is down"));
  }
  expect_usable();
}

}  // namespace
}  // namespace headway::test
