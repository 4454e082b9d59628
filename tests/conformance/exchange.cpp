#include "conformance/exchange.hpp"

#include <algorithm>

namespace headway::test {
namespace {

constexpr Tag exchange_tag = 0xfeed'0000'0000'0100;
constexpr std::uint64_t exchange_seed = 1;

}  // namespace

Exchange::Exchange(Peer peer) : peer_(peer), out_(pattern(each_protocol.back(), exchange_seed)) {
  for (const std::size_t size : each_protocol) {
    requests_.push_back(peer_.receive(in_.emplace_back(size), exchange_tag));
  }
}

void Exchange::send() {
  for (const Bytes& in : in_) requests_.push_back(peer_.send(out_.first(in.size()), exchange_tag));
}

bool Exchange::arrives() const {
  return std::ranges::all_of(in_, [&](const Bytes& in) {
    return eventually([&] { return peek(*(in.end() - 1)) == out_.first(in.size()).back(); });
  });
}

bool Exchange::nothing_arrived() const {
  return std::ranges::all_of(in_, [](const Bytes& in) { return peek(*in.begin()) == blank; });
}

void Exchange::finish() const {
  ASSERT_EQ(wait_all(requests_, patience), success);
  for (const Bytes& in : in_) EXPECT_TRUE(holds(in, exchange_seed)) << in.size();
}

}  // namespace headway::test
