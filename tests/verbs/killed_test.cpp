// Peers that are killed in the middle of a transfer.
#include "verbs/transfer.hpp"

namespace headway::test {
namespace {

// What this side is doing when the other dies.
enum class Doing { sending, receiving, putting, getting, serving };

std::ostream& operator<<(std::ostream& out, Doing doing) {
  constexpr std::array names{"sending", "receiving", "putting", "getting", "serving"};
  return out << names.at(static_cast<std::size_t>(doing));
}

void be_killed(Side& side, Doing doing) {
  const bool source = doing != Doing::sending && doing != Doing::putting;
  const Bytes memory = source ? pattern(lengthy, 1) : Bytes(lengthy);
  Region region;
  Request request;
  if (doing == Doing::sending) request = side.peer.receive(memory, 1);
  if (doing == Doing::receiving) request = side.peer.send(memory, 1);
  if (doing == Doing::serving) request = side.peer.put(memory, take(side.peer), 0);
  if (doing == Doing::putting || doing == Doing::getting) {
    region = side.worker.register_buffer(memory);
    give(side.peer, region);
  }
  if (!source) {
    await_first_byte(memory);
    side.other.tell();
  }
  side.other.hear();
}

void outlive(Side& side, Doing doing, const Settings& bystanders) {
  Worker bystander(bystanders);
  const Link spared = link(side.worker, bystander);
  Transfer beside(spared, bystander, Way::send, 1_MiB);
  const Request from_anyone = side.worker.receive({}, 2);
  const Request from_victim = side.peer.receive({}, 3);

  const bool source = doing == Doing::sending || doing == Doing::putting;
  const Bytes memory = source ? pattern(lengthy, 1) : Bytes(lengthy);
  Region region;
  Request request;
  if (doing == Doing::sending) request = side.peer.send(memory, 1);
  if (doing == Doing::receiving) request = side.peer.receive(memory, 1);
  if (doing == Doing::putting) request = side.peer.put(memory, take(side.peer), 0);
  if (doing == Doing::getting) request = side.peer.get(memory, take(side.peer), 0);
  if (doing == Doing::serving) {
    region = side.worker.register_buffer(memory);
    give(side.peer, region);
    request = side.peer.receive({}, 1);
  }
  if (source) {
    side.other.hear();
  } else {
    await_first_byte(memory);
  }
  beside.start();
  side.other.kill();

  EXPECT_EQ(outcome(request).error, Errc::peer_lost);
  wipe(memory);
  EXPECT_EQ(outcome(from_victim).error, Errc::peer_lost);
  EXPECT_EQ(failure_of(side.peer).code(), Errc::peer_lost);
  EXPECT_TRUE(beside.arrives());
  spared.back.send({}, 2).get();
  EXPECT_EQ(outcome(from_anyone).source, spared.out);
  exchange(link(bystander, side.worker), large);
  EXPECT_TRUE(untouched(memory));
}

class Killed : public Guest, public testing::WithParamInterface<Doing> {};
INSTANTIATE_TEST_SUITE_P(, Killed,
                         testing::Values(Doing::sending, Doing::receiving, Doing::putting,
                                         Doing::getting, Doing::serving),
                         testing::PrintToStringParamName());

TEST_P(Killed, APeerFailsAloneInMidTransfer) {
  pair([&](Side& side) { outlive(side, GetParam(), far); },
       [](Side& side) { be_killed(side, GetParam()); });
}

class KilledOnSiw : public Siw, public testing::WithParamInterface<Doing> {};
INSTANTIATE_TEST_SUITE_P(, KilledOnSiw, testing::Values(Doing::sending, Doing::getting),
                         testing::PrintToStringParamName());

TEST_P(KilledOnSiw, APeerFailsAloneInMidTransfer) {
  pair([&](Side& side) { outlive(side, GetParam(), far); },
       [](Side& side) { be_killed(side, GetParam()); });
}

}  // namespace
}  // namespace headway::test
