#include "verbs/traffic.hpp"

#include <array>

namespace headway::test {
namespace {

constexpr Tag greeting_tag = 0xf100d'0001;
constexpr Tag flood_tag = 0xf100d'0002;

// Empty, inline, just too large for that, one buffer, and several.
std::size_t flood_size(std::size_t index) {
  constexpr std::array<std::size_t, 8> sizes{8, 0, 200, 8, 300, 4_KiB, 64, 9_KiB};
  return sizes.at(index % sizes.size());
}

}  // namespace

Settings or_tcp(Settings settings) {
  settings.transports = {"verbs", "tcp"};
  return settings;
}

Link link_anyhow(Worker& from, Worker& to, const std::string& at) {
  const Peer out = from.connect(at);
  out.send({}, greeting_tag).get();
  return {out, to.receive({}, greeting_tag, {.deadline = patience}).get().source};
}

std::string refusals(const Link& link) {
  std::string text;
  for (const Peer peer : {link.out, link.back}) {
    for (const std::string& reason : peer.statistics().refused_transports) text += reason + "\n";
  }
  return text;
}

void put_and_get(Peer peer, Worker& owner, std::size_t size) {
  const Bytes target(size);
  const Region region = owner.register_buffer(target);
  const Bytes out = pattern(size, 7);
  const Bytes back(size);
  peer.put(out, region.description(), 0, {.deadline = patience}).get();
  peer.get(back, region.description(), 0, {.deadline = patience}).get();
  EXPECT_TRUE(holds(target, 7));
  EXPECT_TRUE(holds(back, 7));
}

void flood(const std::vector<Link>& links, std::size_t messages) {
  std::vector<Bytes> payloads;
  payloads.reserve(messages);
  for (std::size_t index = 0; index < messages; ++index) {
    payloads.push_back(pattern(flood_size(index), index));
  }
  std::vector<Request> sends;
  for (const Bytes& payload : payloads) {
    for (const Link& link : links) {
      for (const Peer peer : {link.out, link.back}) sends.push_back(peer.send(payload, flood_tag));
    }
  }
  const Bytes in(16_KiB);
  for (std::size_t index = 0; index < messages; ++index) {
    for (const Link& link : links) {
      for (const Peer peer : {link.out, link.back}) {
        ASSERT_EQ(peer.receive(in, flood_tag, {.deadline = patience}).get().size,
                  flood_size(index));
        ASSERT_TRUE(holds(in.first(flood_size(index)), index));
      }
    }
  }
  for (const Request& send : sends) send.get();
}

testing::AssertionResult nothing_is_left() {
  if (eventually([] { return strict::live() == strict::Live{}; })) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "left: " << strict::live().to_string();
}

}  // namespace headway::test
