// What happens when an endpoint, a domain, a peer's process or the provider itself goes away.
#include <dlfcn.h>
#include <rdma/providers/fi_prov.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "support/process.hpp"
#include "traffic.hpp"

namespace headway::test {
namespace {

using Closing = Pair;
OVER_EACH_TRANSPORT(Closing);

TEST_P(Closing, AnEndpointDropsItsOperationsWithoutEntries) {
  const auto counter = here.open_counter();
  Port port(here, {.sends = counter, .receives = counter});
  const fi_addr_t to = there.insert(port.name());
  deliver(b, {.peer = to, .tag = 1});
  deliver(b, {.peer = to, .tag = 2});
  receive(port, {.tag = 2, .id = 2, .flags = FI_PEEK | FI_CLAIM});
  completed(port.rx, 2);
  const std::uint64_t counted = fi_cntr_read(counter);
  {
    // Freed at once, so that a sanitizer sees any later use.
    const Bytes memory(large);
    receive(port, {.bytes = memory.first(100)});
    receive(port, {.kind = FI_MSG, .bytes = memory.from(100), .flags = FI_MULTI_RECV});
    const Bytes unsent(large);
    send(port, {.bytes = unsent, .peer = to_b});
    port.ep.close();
  }
  for (const std::uint64_t kind : kinds) must(try_send(b, {kind, out.first(8), to}));
  expect_quiet(port.rx);
  expect_empty(port.tx);
  expect_eq(fi_cntr_read(counter) + fi_cntr_readerr(counter), counted);
  receive(a, {.id = 3});
  must(fi_tinject(b, nullptr, 0, to_a, 0));
  completed(a.rx, 3);
}

TEST_P(Closing, AnEndpointFailsTheLargeSendsThatAwaitItOrFollow) {
  send(a, {.bytes = out, .peer = to_b, .id = 1});
  deliver(a, {.peer = to_b});
  b.ep.close();
  failed(a.tx, 1, FI_EREMOTEIO);
  // A new endpoint is not mistaken for the old.
  const Port successor(there);
  receive(successor, {.bytes = in});
  send(a, {.bytes = out, .peer = to_b, .id = 2});
  failed(a.tx, 2, FI_EREMOTEIO);
  expect_empty(successor.rx);
}

TEST_P(Closing, ASenderDoesNotLoseWhatItHasCompleted) {
  {
    const Node node;
    const Port port(node);
    const fi_addr_t to = node.insert(b.name());
    must(fi_tinject(port, out.begin(), 100, to, 0));
    send(port, {.bytes = out.first(64_KiB), .peer = to});
    completed(port.tx, 0);
  }
  for (const std::size_t size : {std::size_t{100}, 64_KiB}) {
    receive(b, {.bytes = in});
    completed(b.rx, 0);
    expect_arrived(size);
  }
}

TEST_P(Closing, ADomainFailsItsPeersOperations) {
  fi_addr_t to = FI_ADDR_NOTAVAIL;
  Name name{};
  {
    const Node node;
    const Port port(node);
    name = port.name();
    to = here.insert(name);
    deliver(a, {.peer = to});
    receive(a, {.peer = to, .id = 1});
  }
  failed(a.rx, 1, FI_ECONNRESET);
  send(a, {.peer = to, .id = 2, .flags = FI_DELIVERY_COMPLETE});
  failed(a.tx, 2, FI_ECONNRESET);
  send(b, {.peer = there.insert(name), .id = 3, .flags = FI_DELIVERY_COMPLETE});
  failed(b.tx, 3, FI_ECONNREFUSED);
}

using OtherProcess = OverTransport;
OVER_EACH_TRANSPORT(OtherProcess);

fi_addr_t exchange_names(const Process& other, const Node& node, const Port& port) {
  Name name = port.name();
  other.tell({reinterpret_cast<const char*>(name.data()), name.size()});
  other.hear().copy(reinterpret_cast<char*>(name.data()), name.size());
  return node.insert(name);
}

TEST_P(OtherProcess, ThatIsKilledFailsEveryOperationOnIt) {
  const Bytes memory(large);
  const Node node;
  const auto counter = node.open_counter();
  const Port port(node, {.sends = counter, .reads = counter, .writes = counter});
  if (const Process* parent = Process::parent()) {
    const auto region = node.expose(memory, 1);
    exchange_names(*parent, node, port);
    parent->hear();
    return;
  }
  Process child = Process::spawn();
  const fi_addr_t to = exchange_names(child, node, port);
  deliver(port, {.peer = to});
  receive(port, {.id = 1});

  // None of these can complete while the peer is stopped.
  child.stop();
  for (const std::uint64_t level : {FI_DELIVERY_COMPLETE, FI_MATCH_COMPLETE}) {
    send(port, {.peer = to, .id = 2, .flags = level});
  }
  send(port, {.bytes = memory, .peer = to, .id = 2});
  receive(port, {.peer = to, .id = 3});
  expect_quiet(port.tx);
  child.kill();
  for (int count = 0; count < 3; ++count) failed(port.tx, 2, FI_ECONNRESET);
  failed(port.rx, 3, FI_ECONNRESET);

  const auto check = [&](ssize_t result, Where where = Where::current()) {
    must(result, where);
    expect_eq(next_entry(port.tx, where).err, FI_ECONNRESET, where);
  };
  check(fi_tsend(port, memory.begin(), 8, nullptr, to, 0, nullptr));
  check(fi_inject(port, memory.begin(), 8, to));
  check(fi_write(port, memory.begin(), 8, nullptr, to, 0, 1, nullptr));
  check(fi_read(port, memory.begin(), large, nullptr, to, 0, 1, nullptr));
  check(fi_inject_atomic(port, memory.begin(), 1, to, 0, 1, FI_UINT64, FI_SUM));
  expect_eq(fi_cntr_readerr(counter), 8);
  expect_eq(fi_cntr_read(counter), 1);
  receive(port, {.peer = to, .id = 4});
  failed(port.rx, 4, FI_ECONNRESET);

  // The receive from anyone still stands.
  deliver(port, {.peer = node.insert(port.name())});
  completed(port.rx, 1);
}

TEST_P(OtherProcess, ThatIsKilledNoLongerHoldsInjectionsBack) {
  const Node node;
  const Port port(node);
  if (const Process* parent = Process::parent()) {
    exchange_names(*parent, node, port);
    parent->hear();
    return;
  }
  Process child = Process::spawn();
  const fi_addr_t to = exchange_names(child, node, port);
  child.stop();
  const Bytes bytes(inject_size);
  const auto inject = [&] { return fi_tinject(port, bytes.begin(), bytes.size(), to, 0); };
  ssize_t result = 0;
  for (std::size_t total = 0; result == 0 && total < 256_MiB; total += bytes.size()) {
    result = inject();
  }
  expect_eq(result, -FI_EAGAIN);
  child.kill();
  expect(eventually([&] { return inject() == 0; }));
  expect(next_entry(port.tx).err != 0);
}

TEST_P(OtherProcess, ServesWithoutACallAndExitsWithEverythingOpen) {
  const Bytes memory(large);
  const Bytes sent = pattern(large, 1);
  const Node node;
  const Port port(node);
  if (const Process* parent = Process::parent()) {
    const Bytes inbox(large);
    const auto region = node.expose(memory, 1);
    receive(port, {.bytes = inbox});
    const fi_addr_t to = exchange_names(*parent, node, port);
    parent->hear();
    completed(port.rx, 0);
    expect(holds(inbox, 1));
    receive(port, {.bytes = inbox});
    send(port, {.bytes = sent, .peer = to, .tag = 9});
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): that is the test.
  }
  Process child = Process::spawn();
  const fi_addr_t to = exchange_names(child, node, port);
  deliver(port, {.bytes = sent, .peer = to});
  must(fi_write(port, sent.begin(), large, nullptr, to, 0, 1, context(1)));
  completed(port.tx, 1);
  must(fi_read(port, memory.begin(), large, nullptr, to, 0, 1, context(2)));
  completed(port.tx, 2);
  expect(holds(memory, 1));
  receive(port, {.peer = to, .id = 3});
  child.tell();
  child.join();
  failed(port.rx, 3, FI_ECONNRESET);
}

using Report = OverTransport;
OVER_EACH_TRANSPORT(Report);

TEST_P(Report, NamesTheTransportThatCarriedTheTraffic) {
  const Variable report("FI_HEADWAY_REPORT", "stderr");
  const std::string transport = GetParam();
  std::string statistics;
  const auto talk = [&] {
    const Bytes sent(1000);
    const std::array<Node, 3> nodes;
    const Port sender(nodes[0]);
    const Port receiver(nodes[1]);
    deliver(sender, {.bytes = sent, .peer = nodes[0].insert(receiver.name()), .tag = 1});
    statistics = fi_tostr(&nodes[0].domain->fid, FI_TYPE_FID);
  };
  testing::internal::CaptureStderr();
  EXPECT_NO_THROW(talk());
  const std::string lines = testing::internal::GetCapturedStderr();
  expect_contains(statistics, transport);
  expect_contains(lines, "transport=" + transport + " peers=1 bytes_sent=1000 bytes_received=0");
  expect_contains(lines, "transport=" + transport + " peers=1 bytes_sent=0 bytes_received=1000");
  expect_contains(lines, "transport=none peers=0");
}

TEST(Forking, AChildMayCloseWhatItInheritsAndTheParentGoesOn) {
  const Node node;
  Port port(node);
  const pid_t child = fork();
  if (child == 0) {
    const bool refused = try_receive(port, {.flags = FI_PEEK}) == -FI_EBADF;
    _exit(refused && fi_close(&port.ep->fid) == 0 && fi_close(&port.rx->fid) == 0 ? 0 : 1);
  }
  int status = -1;
  expect_eq(waitpid(child, &status, 0), child);
  expect_eq(status, 0);
  deliver(port, {.peer = node.insert(port.name())});
}

bool has_threads() { return !threads_named("headway*").empty(); }

TEST(Unloading, ClosingEverythingLeavesNoThreadOrDescriptor) {
  query(hints_for());
  const std::size_t descriptors = open_descriptors();
  {
    const Node node(query(hints_for(), "127.0.0.1", "7040", FI_SOURCE));
    const auto cq = node.open_cq(FI_WAIT_FD);
    const Port port(node, {.tx = cq});
    deliver(port, {.peer = node.insert(port.name())});
    expect(eventually(has_threads));
  }
  expect(eventually([] { return !has_threads(); }));
  expect_eq(open_descriptors(), descriptors);
}

// libfabric unloads a provider only as it ends itself, so this plays its part. It needs a process
// in which libfabric has not loaded the provider.
void load_use_and_unload(bool closes) {
  void* library = dlopen(PROVIDER_DIRECTORY "/libheadway-fi.so", RTLD_NOW);
  must(library == nullptr);
  const fi_provider* provider =
      reinterpret_cast<fi_provider* (*)()>(dlsym(library, "fi_prov_ini"))();
  Info info;
  must(provider->getinfo(api_version, nullptr, nullptr, 0, nullptr, info.out()));
  expect(!has_threads());
  fid_fabric* fabric = nullptr;
  must(provider->fabric(info->fabric_attr, &fabric, nullptr));
  fid_domain* domain = nullptr;
  must(fi_domain(fabric, info, &domain, nullptr));
  expect(eventually(has_threads));
  if (closes) {
    must(fi_close(&domain->fid));
    must(fi_close(&fabric->fid));
  }
  provider->cleanup();
  must(dlclose(library));
  expect(eventually([] { return !has_threads(); }));
}

TEST(Unloading, TheProviderLeavesNothing) {
  if (Process::parent() == nullptr) return Process::spawn().join();
  load_use_and_unload(true);
  load_use_and_unload(true);
}

TEST(Unloading, TheProviderLeavesNoThreadOfADomainThatIsStillOpen) {
  if (Process::parent() == nullptr) return Process::spawn().join();
  load_use_and_unload(false);
  std::_Exit(0);  // The domain is this test's own leak.
}

}  // namespace
}  // namespace headway::test
