#include "conformance/midway.hpp"

// The two workers never run at the same time once matched, so however the processes are scheduled,
// no more moves than the transport holds in flight.
namespace headway::test {
namespace {

constexpr Tag midway_tag = 1;
constexpr Tag after_match = 2;

// A wait may time out while the engine is in the middle of a poll. This waits for its end.
void let_poll_end(const Side& side) { static_cast<void>(side.peer.statistics()); }

}  // namespace

Request receive_partly(Side& parent, const Bytes& in) {
  parent.peer.probe(midway_tag).get();
  parent.other.stop();
  Request received = parent.peer.receive(in, midway_tag);
  parent.peer.send({}, after_match).get();
  EXPECT_FALSE(received.wait_for(1ms));
  {
    const Stall stall(parent.worker);
    parent.other.resume();
    parent.other.hear();
    parent.other.stop();
  }
  EXPECT_TRUE(eventually([&] { return received.test() || peek(*in.begin()) != blank; }));
  return received;
}

Request serve_partial_receive(Side& child, const Bytes& out) {
  Request sent = child.peer.send(out, midway_tag);
  child.peer.receive({}, after_match).get();
  EXPECT_FALSE(sent.wait_for(1ms));
  let_poll_end(child);
  child.other.tell();
  return sent;
}

Request send_partly(Side& parent, const Bytes& out) {
  Request sent = parent.peer.send(out, midway_tag);
  parent.other.hear();
  {
    const Stall stall(parent.worker);
    parent.other.tell();
    parent.other.hear();
    parent.other.stop();
  }
  parent.peer.receive({}, after_match).get();
  EXPECT_FALSE(sent.wait_for(1ms));
  return sent;
}

Request serve_partial_send(Side& child, const Bytes& in) {
  child.peer.probe(midway_tag).get();
  child.other.tell();
  child.other.hear();
  Request received = child.peer.receive(in, midway_tag);
  child.peer.send({}, after_match).get();
  EXPECT_FALSE(received.wait_for(1ms));
  let_poll_end(child);
  child.other.tell();
  return received;
}

}  // namespace headway::test
