// fi_av(3), and the node and service of fi_getinfo(3).
#include "traffic.hpp"

namespace headway::test {
namespace {

class AddressVector : public testing::Test {
 protected:
  Node node;
  std::array<Port, 3> ports{Port(node), Port(node), Port(node)};
  std::array<Name, 3> names{ports[0].name(), ports[1].name(), ports[2].name()};
  std::array<fi_addr_t, 3> addresses{};
};

void expect_entry(fid_av* av, fi_addr_t address, const Name& expected,
                  Where where = Where::current()) {
  Name name{};
  std::size_t size = name.size();
  expect_eq(fi_av_lookup(av, address, name.data(), &size), 0, where);
  expect(name == expected, where);
}

TEST_F(AddressVector, EitherTypeGivesBackWhatWasInserted) {
  for (const fi_av_type type : {FI_AV_MAP, FI_AV_TABLE}) {
    const auto av = node.open_av(type);
    expect_eq(fi_av_insert(av, names.data(), 0, addresses.data(), 0, nullptr), 0);
    expect_eq(fi_av_insert(av, names.data(), 3, addresses.data(), 0, nullptr), 3);
    must(fi_av_remove(av, &addresses[1], 1, 0));
    expect_entry(av, addresses[0], names[0]);
    expect_entry(av, addresses[2], names[2]);
    std::size_t size = names[1].size();
    for (fi_addr_t unknown : {addresses[1], fi_addr_t{1000}, FI_ADDR_NOTAVAIL}) {
      expect_eq(fi_av_lookup(av, unknown, names[1].data(), &size), -FI_EINVAL);
      expect_eq(fi_av_remove(av, &unknown, 1, 0), -FI_EINVAL);
    }
  }
}

TEST_F(AddressVector, ATableUsesItsLowestFreeIndex) {
  expect_eq(fi_av_insert(node.av, names.data(), 2, nullptr, FI_MORE, nullptr), 2);
  expect_eq(node.insert(names[2]), 2);
  expect_entry(node.av, 1, names[1]);
  addresses = {0, 2, 1};
  must(fi_av_remove(node.av, addresses.data(), 3, 0));
  for (std::size_t index = 0; index < 3; ++index) {
    expect_eq(node.insert(names.at(2 - index)), index);
    expect_entry(node.av, index, names.at(2 - index));
  }
}

TEST_F(AddressVector, AReusedIndexLeadsToItsNewEndpoint) {
  for (const Port& port : ports) {
    fi_addr_t address = node.insert(port.name());
    expect_eq(address, 0);
    receive(port, {.id = 1});
    deliver(ports[0], {.peer = address});
    completed(port.rx, 1);
    must(fi_av_remove(node.av, &address, 1, 0));
  }
}

TEST_F(AddressVector, AMapCarriesMessagesToo) {
  Node mapped;
  mapped.av.close();
  *mapped.av.out() = mapped.open_av(FI_AV_MAP).release();
  const Port port(mapped);
  const fi_addr_t peer = mapped.insert(names[1]);
  receive(port, {.peer = peer, .id = 1});
  deliver(ports[1], {.peer = node.insert(port.name())});
  expect_eq(completed(port.rx, 1).source, peer);
}

TEST_F(AddressVector, GrowsPastTheCountThatWasExpected) {
  for (std::size_t index = 0; index < 300; ++index) {
    expect_eq(node.insert(Port(node).name()), index);
  }
  receive(ports[1], {.id = 1});
  deliver(ports[0], {.peer = node.insert(names[1])});
  completed(ports[1].rx, 1);
}

TEST_F(AddressVector, ABadAddressFailsAlone) {
  for (const std::byte filler : {std::byte{0}, std::byte{0xff}, std::byte{'a'}}) {
    const auto av = node.open_av(FI_AV_TABLE);
    names[1].fill(filler);
    std::array<int, 3> errors{-1, -1, -1};
    expect_eq(fi_av_insert(av, names.data(), 3, addresses.data(), FI_SYNC_ERR, errors.data()), 2);
    expect(errors == std::array{0, FI_EINVAL, 0});
    expect_eq(addresses[1], FI_ADDR_NOTAVAIL);
    expect_entry(av, addresses[0], names[0]);
    expect_entry(av, addresses[2], names[2]);
    expect_eq(fi_av_insert(av, &names[1], 1, nullptr, 0, nullptr), 0);
  }
  expect_eq(fi_av_insert(node.av, names.data(), 1, nullptr, FI_PEEK, nullptr), -FI_EBADFLAGS);
}

TEST_F(AddressVector, LookupTruncates) {
  const Bytes buffer(FI_NAME_MAX);
  std::size_t size = 10;
  must(fi_av_lookup(node.av, node.insert(names[0]), buffer.begin(), &size));
  expect_eq(size, FI_NAME_MAX);
  expect_eq(memcmp(buffer.begin(), names[0].data(), 10), 0);
  expect(untouched(buffer.from(10)));
}

TEST_F(AddressVector, PrintsAnyAddressAndTruncates) {
  std::array<char, 256> buffer{};
  std::size_t size = 0;
  const auto print = [&](const Name& name, std::size_t room) {
    buffer.fill('?');
    size = room;
    expect_eq(fi_av_straddr(node.av, name.data(), buffer.data(), &size), buffer.data());
    expect_eq(buffer.at(room), '?');
    return std::string(buffer.data(), strnlen(buffer.data(), room));
  };
  const std::string whole = print(names[0], 255);
  expect_eq(size, whole.size() + 1);
  EXPECT_EQ(print(names[0], 6), whole.substr(0, 5));
  expect_eq(size, whole.size() + 1);
  print(names[0], 0);
  expect(print(names[1], 255) != whole);
  expect(!print(Name{}, 255).empty());
}

// The network is the program's own, so every port is free.
Info serving(const char* service, const char* node = "127.0.0.1") {
  return query(hints_for(), node, service, FI_SOURCE);
}

TEST(Service, IsASourceOrADestination) {
  const Info hints = hints_for();
  for (const Info& info : {serving("7000"), serving("7000", nullptr), serving(nullptr),
                           query(hints, nullptr, "7000")}) {
    expect(info->src_addr != nullptr && info->dest_addr == nullptr);
    expect_eq(info->src_addrlen, FI_NAME_MAX);
  }
  for (const Info& info :
       {query(hints, "127.0.0.1", "7000", FI_NUMERICHOST), query(hints, "localhost", "7000")}) {
    expect(info->dest_addr != nullptr);
    expect_eq(info->dest_addrlen, FI_NAME_MAX);
  }
}

TEST(Service, AddressesInHintsAreKept) {
  const Info source = serving("7000");
  const Info both = query(source, "127.0.0.1", "7001");
  const Info again = query(both);
  must(again->src_addr == nullptr || again->dest_addr == nullptr);
  expect_eq(memcmp(again->src_addr, source->src_addr, FI_NAME_MAX), 0);
  expect_eq(memcmp(again->dest_addr, both->dest_addr, FI_NAME_MAX), 0);
  Info info;
  both->dest_addrlen = 16;
  expect_eq(fi_getinfo(api_version, nullptr, nullptr, 0, both, info.out()), -FI_ENODATA);
}

TEST(Service, WhatDoesNotResolveIsRefused) {
  const auto answer = [](const char* node, const char* service, std::uint64_t flags) {
    Info info;
    return fi_getinfo(api_version, node, service, flags, hints_for(), info.out());
  };
  expect_eq(answer("localhost", "7000", FI_NUMERICHOST), -FI_ENODATA);
  expect_eq(answer("127.0.0.1", "no-such-service", 0), -FI_ENODATA);
  expect_eq(answer("127.0.0.1", "70000", FI_SOURCE), -FI_ENODATA);
}

TEST(Service, EachWayOfAskingFindsTheEndpoint) {
  const Node server(serving("7010"));
  const Port port(server);
  const Node client(query(hints_for(), "127.0.0.1", "7010"));
  const Port caller(client);
  const auto check = [&](int inserted, fi_addr_t& address, Where where = Where::current()) {
    must(inserted - 1, where);
    expect_entry(client.av, address, port.name(), where);
    receive(port, {.id = 1});
    deliver(caller, {.peer = address});
    completed(port.rx, 1, where);
    must(fi_av_remove(client.av, &address, 1, 0));
  };
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  check(fi_av_insert(client.av, client.info->dest_addr, 1, &address, 0, nullptr), address);
  check(fi_av_insertsvc(client.av, "127.0.0.1", "7010", &address, 0, nullptr), address);
  check(fi_av_insertsvc(client.av, "localhost", "7010", &address, 0, nullptr), address);
  // An endpoint may ask itself.
  expect_eq(fi_av_insertsvc(server.av, "127.0.0.1", "7010", &address, 0, nullptr), 1);
}

TEST(Service, ASymmetricInsertionGoesByNodeAndThenService) {
  const std::array<Node, 3> servers{Node(serving("7020")), Node(serving("7021")),
                                    Node(serving("7021", "127.0.0.2"))};
  const std::array<Port, 3> ports{Port(servers[0]), Port(servers[1]), Port(servers[2])};
  const Node client;
  std::array<fi_addr_t, 4> addresses{};
  std::array<int, 4> errors{};
  expect_eq(fi_av_insertsym(client.av, "127.0.0.1", 2, "7020", 2, addresses.data(), FI_SYNC_ERR,
                            errors.data()),
            3);
  expect(errors == std::array{0, 0, FI_ECONNREFUSED, 0});
  expect_entry(client.av, addresses[0], ports[0].name());
  expect_entry(client.av, addresses[1], ports[1].name());
  expect_eq(addresses[2], FI_ADDR_NOTAVAIL);
  expect_entry(client.av, addresses[3], ports[2].name());
}

TEST(Service, IsHeldFromEnablingToClosing) {
  const Node server(serving("7030"));
  const Node client;
  const auto found = [&] {
    fi_addr_t address = 0;
    const int count = fi_av_insertsvc(client.av, "127.0.0.1", "7030", &address, 0, nullptr);
    expect_eq(address == FI_ADDR_NOTAVAIL, count == 0);
    return count;
  };
  const auto cq = server.open_cq();
  const auto rival = server.open_endpoint();
  must(fi_ep_bind(rival, &server.av->fid, 0));
  must(fi_ep_bind(rival, &cq->fid, FI_TRANSMIT | FI_RECV));
  expect_eq(found(), 0);
  Port port(server);
  expect_eq(found(), 1);
  expect_eq(fi_enable(rival), -FI_EADDRINUSE);
  port.ep.close();
  expect_eq(found(), 0);
  expect_eq(fi_enable(rival), 0);
  expect_eq(found(), 1);
}

}  // namespace
}  // namespace headway::test
