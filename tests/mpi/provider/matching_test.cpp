// Which receive takes which message: tags, sources, peeks, cancellation and shared objects.
#include "traffic.hpp"

namespace headway::test {
namespace {

using Matching = Pair;
OVER_EACH_TRANSPORT(Matching);

TEST_P(Matching, EveryBitOfTheTagCountsUnlessIgnored) {
  for (unsigned bit = 0; bit < 64; ++bit) receive(b, {.tag = 1ULL << bit, .id = bit});
  for (unsigned bit = 64; bit-- > 0;) {
    receive(b, {.tag = all_bits, .ignore = 1ULL << bit, .id = 64});
    deliver(a, {.peer = to_b, .tag = ~(1ULL << bit)});
    expect_eq(completed(b.rx, 64).tag, ~(1ULL << bit));
    deliver(a, {.peer = to_b, .tag = 1ULL << bit});
    completed(b.rx, bit);
  }
}

TEST_P(Matching, TheOldestReceiveThatFitsWins) {
  receive(b, {.tag = 6, .id = 9});
  receive(b, {.ignore = all_bits, .id = 0});
  receive(b, {.peer = to_a, .tag = 5, .id = 1});
  receive(b, {.tag = 5, .id = 2});
  receive(b, {.peer = to_a, .tag = 4, .ignore = 1, .id = 3});
  for (int id = 0; id < 4; ++id) {
    deliver(a, {.peer = to_b, .tag = 5});
    completed(b.rx, id);
  }
}

TEST_P(Matching, TaggedAndUntaggedNeverMeet) {
  for (const std::uint64_t kind : kinds) {
    const std::uint64_t other = kind ^ (FI_MSG | FI_TAGGED);
    deliver(a, {.kind = other, .peer = to_b});
    receive(b, {.kind = kind, .ignore = all_bits, .id = 1});
    deliver(a, {.kind = other, .peer = to_b});
    expect_empty(b.rx);
    deliver(a, {.kind = kind, .peer = to_b});
    completed(b.rx, 1);
    for (int count = 0; count < 2; ++count) {
      receive(b, {.kind = other, .id = 2});
      completed(b.rx, 2);
    }
  }
}

TEST_P(Matching, ADirectedReceiveTellsEverySenderApart) {
  const Node elsewhere;
  const Port sibling(here);
  const Port distant(elsewhere);
  const Port local(there);
  const std::array<const Port*, 5> senders{&a, &sibling, &distant, &local, &b};
  const fi_addr_t within = there.insert(b.name());
  const std::array targets{to_b, to_b, elsewhere.insert(b.name()), within, within};
  const std::array sources{to_a, there.insert(sibling.name()), there.insert(distant.name()),
                           there.insert(local.name()), within};
  for (const std::uint64_t kind : kinds) {
    for (std::size_t id = 0; id < 5; ++id) {
      receive(b, {.kind = kind, .peer = sources.at(id), .id = id});
    }
    for (std::size_t id = 5; id-- > 0;) {
      // One for the posted receive, and one to wait.
      deliver(*senders.at(id), {.kind = kind, .peer = targets.at(id)});
      deliver(*senders.at(id), {kind, out.first(id), targets.at(id)});
      expect_eq(completed(b.rx, id).source, sources.at(id));
    }
    for (std::size_t id = 0; id < 5; ++id) {
      receive(b, {.kind = kind, .bytes = in, .peer = sources.at(id), .id = id});
      expect_eq(completed(b.rx, id).len, id);
    }
  }
}

TEST_P(Matching, WithoutTheCapabilityTheSourceIsIgnored) {
  const Port port(there, {.caps = FI_MSG | FI_TAGGED});
  const fi_addr_t to = here.insert(port.name());
  for (const std::uint64_t kind : kinds) {
    receive(port, {.kind = kind, .peer = 12345, .id = 1});
    deliver(a, {.kind = kind, .peer = to});
    completed(port.rx, 1);
  }
}

TEST_P(Matching, ASourceIsKnownOnlyWhileItIsInTheAddressVector) {
  const Port sender(here);
  const auto source = [&] {
    receive(b, {});
    deliver(sender, {.peer = to_b});
    return completed(b.rx, 0).source;
  };
  expect_eq(source(), FI_ADDR_NOTAVAIL);
  deliver(sender, {.peer = to_b});
  fi_addr_t address = there.insert(sender.name());
  receive(b, {.peer = address});
  expect_eq(completed(b.rx, 0).source, address);
  expect_eq(source(), address);
  must(fi_av_remove(there.av, &address, 1, 0));
  expect_eq(source(), FI_ADDR_NOTAVAIL);
}

TEST_P(Matching, APeekDescribesAMessageAndLeavesIt) {
  const Port other(here);
  receive(b, {.tag = 7, .id = 1, .flags = FI_PEEK});
  failed(b.rx, 1, FI_ENOMSG);
  for (const std::size_t size : {std::size_t{0}, std::size_t{100}, large}) {
    send(a, {.bytes = out.first(size), .peer = to_b, .tag = 7, .flags = FI_REMOTE_CQ_DATA});
    deliver(other, {.kind = FI_MSG, .peer = to_b});
    receive(b, {.tag = 8, .id = 1, .flags = FI_PEEK});
    failed(b.rx, 1, FI_ENOMSG);
    for (const fi_addr_t from : {FI_ADDR_UNSPEC, to_a}) {
      receive(b, {.peer = from, .ignore = all_bits, .id = 2, .flags = FI_PEEK});
      const Entry entry = completed(b.rx, 2);
      expect_eq(entry.flags, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA);
      expect_eq(entry.len, size);
      expect_eq(entry.tag, 7);
      expect_eq(entry.data, cq_data);
      expect_eq(entry.source, to_a);
    }
    receive(b, {.bytes = in, .tag = 7, .id = 3});
    completed(b.rx, 3);
    expect_arrived(size);
    completed(a.tx, 0);
  }
}

TEST_P(Matching, AClaimedMessageGoesOnlyToItsContext) {
  send(a, {.bytes = out, .peer = to_b, .tag = 7, .id = 1});
  deliver(a, {.bytes = out.first(20), .peer = to_b, .tag = 7});
  deliver(a, {.bytes = out.first(30), .peer = to_b, .tag = 7});
  for (const int id : {1, 2, 3}) {
    receive(b, {.tag = 7, .id = id, .flags = FI_PEEK | FI_CLAIM});
    expect_eq(completed(b.rx, id).len, id == 1 ? large : static_cast<std::size_t>(id) * 10);
  }
  receive(b, {.tag = 7, .id = 4, .flags = FI_PEEK | FI_CLAIM});
  failed(b.rx, 4, FI_ENOMSG);
  receive(b, {.bytes = in, .tag = 7, .id = 5});
  expect_empty(b.rx);

  // Open MPI passes neither the tag nor the source again.
  receive(b, {.bytes = in, .peer = 99, .id = 2, .flags = FI_CLAIM});
  expect_eq(completed(b.rx, 2).tag, 7);
  expect_arrived(20);
  receive(b, {.bytes = in.first(5), .id = 3, .flags = FI_CLAIM});
  expect_eq(failed(b.rx, 3, FI_ETRUNC).olen, 25);
  expect_arrived(5);
  receive(b, {.bytes = in, .id = 1, .flags = FI_CLAIM});
  expect_eq(completed(b.rx, 1).source, to_a);
  expect_arrived(large);
  completed(a.tx, 1);
  expect_eq(try_receive(b, {.bytes = in, .id = 1, .flags = FI_CLAIM}), -FI_EINVAL);
}

TEST_P(Matching, ADiscardDropsTheMessageAndCompletesItsSend) {
  for (const bool claimed : {false, true}) {
    for (const std::size_t size : {std::size_t{100}, large}) {
      send(a, {.bytes = out.first(size), .peer = to_b, .id = 1, .flags = FI_MATCH_COMPLETE});
      deliver(a, {.kind = FI_MSG, .peer = to_b});
      if (claimed) {
        receive(b, {.id = 2, .flags = FI_PEEK | FI_CLAIM});
        completed(b.rx, 2);
      }
      receive(b, {.bytes = in, .id = 2, .flags = FI_DISCARD | (claimed ? FI_CLAIM : FI_PEEK)});
      completed(b.rx, 2);
      completed(a.tx, 1);
      expect_arrived(0);
      receive(b, {.id = 3, .flags = FI_PEEK | FI_DISCARD});
      failed(b.rx, 3, FI_ENOMSG);
    }
  }
}

TEST_P(Matching, CancellingTakesOneUnmatchedReceive) {
  for (const std::uint64_t kind : kinds) {
    for (const int id : {1, 2, 2}) receive(b, {.kind = kind, .id = id});
    must(fi_cancel(&b.ep->fid, context(2)));
    expect_eq(failed(b.rx, 2, FI_ECANCELED).flags, kind | FI_RECV);
    expect_empty(b.rx);
    for (const int id : {1, 2}) {
      deliver(a, {.kind = kind, .peer = to_b});
      must(fi_cancel(&b.ep->fid, context(id)));
      completed(b.rx, id);
    }
    expect_empty(b.rx);
  }
}

TEST_P(Matching, CancellingLeavesSendsAndOtherEndpointsAlone) {
  const Port sibling(here);
  receive(sibling, {.id = 1});
  send(a, {.bytes = out, .peer = to_b, .id = 1});
  must(fi_cancel(&a.ep->fid, context(1)));
  receive(b, {.bytes = in});
  completed(a.tx, 1);
  completed(b.rx, 0);
  expect_empty(sibling.rx);
}

using Sharing = Pair;
OVER_EACH_TRANSPORT(Sharing);

TEST_P(Sharing, EndpointsOnOneQueueKeepTheirMessagesApart) {
  const auto cq = there.open_cq();
  const Shape shape{.tx = cq, .rx = cq};
  const std::array<Port, 3> ports{Port(there, shape), Port(there, shape), Port(there, shape)};
  for (std::size_t id = 0; id < 3; ++id) receive(ports.at(id), {.ignore = all_bits, .id = id});
  for (std::size_t id = 3; id-- > 0;) {
    const fi_addr_t to = here.insert(ports.at(id).name());
    deliver(a, {.peer = to});
    completed(cq, id);
    deliver(a, {.peer = to, .tag = id});
  }
  receive(b, {.ignore = all_bits, .flags = FI_PEEK});
  failed(b.rx, 0, FI_ENOMSG);
  for (std::size_t id = 0; id < 3; ++id) {
    receive(ports.at(id), {.ignore = all_bits, .id = id});
    expect_eq(completed(cq, id).tag, id);
    deliver(ports.at(id), {.peer = to_a, .id = id});
  }
}

TEST_P(Sharing, AnEndpointReachesItselfAndItsSiblings) {
  const Port sibling(here);
  for (const Port* target : std::array<const Port*, 2>{&a, &sibling}) {
    const fi_addr_t to = here.insert(target->name());
    for (const std::size_t size : {std::size_t{1}, large}) {
      send(a, {.bytes = out.first(size), .peer = to});
      receive(*target, {.bytes = in});
      completed(target->rx, 0);
      completed(a.tx, 0);
      expect_arrived(size);
    }
  }
}

TEST_P(Sharing, ASharedReceiveCompletesAtTheEndpointAddressed) {
  const auto srx = there.open_srx();
  const auto counter = there.open_counter();
  const std::array<Port, 2> ports{Port(there, {.srx = srx}),
                                  Port(there, {.srx = srx, .receives = counter})};
  const std::array targets{here.insert(ports[0].name()), here.insert(ports[1].name())};
  for (const std::uint64_t kind : kinds) {
    for (const std::size_t id : {1U, 0U}) {
      receive(srx, {.kind = kind, .bytes = in, .peer = to_a, .id = id});
      deliver(a, {.kind = kind, .peer = to_b});  // Its endpoint has no part in the context.
      deliver(a, {kind, out, targets.at(id)});
      expect_eq(completed(ports.at(id).rx, id).source, to_a);
      expect_arrived(large);
      deliver(a, {kind, out.first(9), targets.at(id)});
      receive(srx, {.kind = kind, .bytes = in.first(8), .id = id});
      failed(ports.at(id).rx, id, FI_ETRUNC);
      expect_arrived(8);
      expect_empty(ports.at(1 - id).rx);
    }
  }
  expect_eq(fi_cntr_read(counter), 2);
  expect_eq(fi_cntr_readerr(counter), 2);
}

TEST_P(Sharing, ASharedContextWithoutAddressesRefusesADirectedReceive) {
  const auto srx = there.open_srx();
  expect_eq(try_receive(srx, {.peer = to_a}), -FI_EOPBADSTATE);
  expect_eq(try_receive(srx, {}), 0);
}

TEST_P(Sharing, WhatASharedContextReceivesWithNoEndpointWaitsForOne) {
  const auto srx = there.open_srx();
  const fi_addr_t to = here.insert(Port(there, {.srx = srx}).name());
  receive(srx, {.bytes = in, .id = 1});
  deliver(a, {.bytes = out.first(8), .peer = to});
  expect_empty(b.rx);
  const Port next(there, {.srx = srx});
  expect_eq(completed(next.rx, 1).len, 8);
  expect_arrived(8);
}

TEST_P(Sharing, ASharedContextPeeksClaimsCancelsAndPacks) {
  const auto srx = there.open_srx();
  const Port port(there, {.srx = srx});
  const fi_addr_t to = here.insert(port.name());
  expect_eq(try_receive(port, {}), -FI_EOPNOTSUPP);
  receive(srx, {.id = 1, .flags = FI_PEEK});
  failed(port.rx, 1, FI_ENOMSG);
  receive(srx, {.id = 2});
  must(fi_cancel(&srx->fid, context(2)));
  failed(port.rx, 2, FI_ECANCELED);
  deliver(a, {.bytes = out.first(8), .peer = to});
  for (const std::uint64_t flags : {FI_PEEK | FI_CLAIM, FI_CLAIM}) {
    receive(srx, {.bytes = in, .id = 3, .flags = flags});
    expect_eq(completed(port.rx, 3).len, 8);
  }
  expect_arrived(8);
  receive(srx, {.kind = FI_MSG, .bytes = in, .id = 4, .flags = FI_MULTI_RECV});
  for (const std::size_t offset : {0U, 8U}) {
    must(fi_inject(a, out.begin(), 8, to));
    expect_eq(completed(port.rx, 4).buf, in.begin() + offset);
  }
}

TEST_P(Sharing, ASharedContextOutlivesAnEndpointAndKeepsOneAddressVector) {
  const auto srx = there.open_srx();
  Port leaving(there, {.srx = srx});
  const Port staying(there, {.srx = srx});
  receive(srx, {.tag = 1, .id = 1});
  leaving.ep.close();
  receive(srx, {.tag = 2, .id = 2});
  const fi_addr_t to = here.insert(staying.name());
  for (const std::uint64_t tag : {1U, 2U}) {
    deliver(a, {.peer = to, .tag = tag});
    completed(staying.rx, tag);
  }
  expect_empty(leaving.rx);

  const auto other_av = there.open_av(FI_AV_TABLE);
  const auto ep = there.open_endpoint();
  must(fi_ep_bind(ep, &other_av->fid, 0));
  must(fi_ep_bind(ep, &b.rx->fid, FI_TRANSMIT | FI_RECV));
  must(fi_ep_bind(ep, &srx->fid, 0));
  expect_eq(fi_enable(ep), -FI_EINVAL);
}

}  // namespace
}  // namespace headway::test
