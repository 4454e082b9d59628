#include "verbs/transfer.hpp"

#include <atomic>
#include <stdexcept>

namespace headway::test {
namespace {

constexpr Tag description_tag = 0xfeed'0000'0000'0010;

// Each is also its transfer's tag, so these stay clear of the small numbers that tests write.
std::uint64_t next_seed() {
  static std::atomic<std::uint64_t> seed = 1000;
  return ++seed;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, Way way) {
  return out << std::array{"send", "put", "get"}.at(static_cast<std::size_t>(way));
}

Transfer::Transfer(const Link& link, Worker& target, Way how, std::size_t size)
    : ends(link), way(how), seed(next_seed()), source(pattern(size, seed)), sink(size) {
  if (way == Way::send) return;
  region = target.register_buffer(way == Way::put ? sink : source);
  if (size >= 32) fetch_keys(ends.out, region.description());
}

Transfer& Transfer::start() {
  switch (way) {
    case Way::send:
      received = ends.back.receive(sink, seed);
      request = ends.out.send(source, seed);
      break;
    case Way::put: request = ends.out.put(source, region.description(), 0); break;
    case Way::get: request = ends.out.get(sink, region.description(), 0); break;
  }
  return *this;
}

void Transfer::start_partly() {
  start();
  await_first_byte(sink);
}

testing::AssertionResult Transfer::arrives() const {
  for (const Request* each : {&request, &received}) {
    const Completion end = outcome(*each);
    if (end.error) return testing::AssertionFailure() << way << ": " << end.message();
  }
  testing::AssertionResult result = holds(sink, seed);
  return result << " after a " << way;
}

testing::AssertionResult zero_copy_works(Pair& pair, std::size_t size) {
  for (const Way way : each_way) {
    Transfer transfer(pair, way, size);
    const std::uint64_t before = pair.to_far.statistics().zero_copy_bytes;
    if (testing::AssertionResult result = transfer.start().arrives(); !result) return result;
    const std::uint64_t direct = pair.to_far.statistics().zero_copy_bytes - before;
    if (direct != size) {
      return testing::AssertionFailure()
             << direct << " of a " << way << "'s " << size << " bytes were zero-copy";
    }
  }
  return testing::AssertionSuccess();
}

void fetch_keys(Peer peer, const RemoteRegion& region) {
  std::array<std::byte, 32> scratch{};
  peer.get(scratch, region, 0, {.deadline = patience}).get();
}

void await_first_byte(const Bytes& sink) {
  if (!eventually([&] { return peek(*sink.begin()) != blank; })) {
    throw std::runtime_error("the transfer never began");
  }
  // The first byte of each word of a pattern is odd, and so never blank.
  if (peek(*(sink.end() - 8)) != blank) throw std::runtime_error("the transfer ended too soon");
}

Completion outcome(const Request& request) {
  const std::optional<Completion> end = request.wait_for(patience);
  if (!end) throw std::runtime_error("an operation never ended");
  return *end;
}

void give(Peer peer, const Region& region) {
  const RemoteRegion description = region.description();
  peer.send(one(description), description_tag).get();
}

RemoteRegion take(Peer peer) {
  RemoteRegion description;
  peer.receive(one(description), description_tag, {.deadline = patience}).get();
  fetch_keys(peer, description);
  return description;
}

TransportInfo verbs_info(const Settings& settings) {
  for (const TransportInfo& info : transports(settings)) {
    if (info.name == "verbs") return info;
  }
  throw std::runtime_error("verbs is not among the transports");
}

}  // namespace headway::test
