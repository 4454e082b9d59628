// Connecting by Worker::address(): on first use, and once for each pair of workers.
#include "conformance/fixture.hpp"

namespace headway::test {
namespace {

using LazyConnection = Conformance;
INSTANTIATE_TEST_SUITE_P(, LazyConnection, testing::ValuesIn(routes()),
                         testing::PrintToStringParamName());

// Runs `body` in this process and in a child, each with the channel to the other.
void in_both(const std::function<void(const Process&)>& body) {
  if (const Process* parent = Process::parent()) return body(*parent);
  body(Process::spawn());
}

Address exchange_addresses(Worker& worker, const Process& other) {
  other.tell(worker.address().to_string());
  return Address::from_string(other.hear());
}

TEST_P(LazyConnection, NothingConnectsUntilFirstUse) {
  in_both([&](const Process& other) {
    const bool begins = Process::parent() == nullptr;
    for (int use = 0; use < 3; ++use) {
      Worker worker(settings);
      const Inbox<Peer> arrived;
      worker.on_peer_arrived(arrived);
      const Address address = exchange_addresses(worker, other);
      const Peer peer = worker.connect(address);
      EXPECT_EQ(worker.connect(address), peer);
      EXPECT_FALSE(worker.receive({}, 1).wait_for(moment));
      EXPECT_EQ(arrived.size(), 0U);
      EXPECT_EQ(peer.transport(), "");
      other.meet();

      Request first_use;
      if (begins) {
        first_use = use == 0 ? peer.send({}, 1) : use == 1 ? peer.receive({}, 1) : peer.connected();
      }
      EXPECT_EQ(arrived.take(), peer);
      EXPECT_EQ(peer.transport(), GetParam().transport);
      other.meet();
    }
  });
}

TEST_P(LazyConnection, ConnectingBackFindsThePeerThatArrived) {
  in_both([&](const Process& other) {
    Worker worker(settings);
    const Address address = exchange_addresses(worker, other);
    if (Process::parent() != nullptr) {
      worker.connect(address).send({}, 1).get();
    } else {
      const Peer source = worker.receive({}, 1).get().source;
      EXPECT_EQ(worker.connect(address), source);
    }
    other.meet();
  });
}

TEST_P(LazyConnection, SimultaneousConnectsMergeAndKeepOrder) {
  in_both([&](const Process& other) {
    std::mt19937 random(Process::parent() == nullptr ? 1 : 2);
    static constexpr std::array<std::uint64_t, 4> words{1, 2, 3, 4};
    for (int round = 0; round < trimmed(10, scaled(80, 3000)); ++round) {
      Worker worker(settings);
      const Inbox<Peer> events;
      worker.on_peer_arrived(events);
      worker.on_peer_lost([=](Peer peer, const Error&) { events(peer); });
      const Address address = exchange_addresses(worker, other);
      if (round % 2 == 1) std::this_thread::sleep_for(std::chrono::microseconds(random() % 600));

      const Peer peer = worker.connect(address);
      std::vector<Request> sent;
      sent.reserve(words.size());
      for (const std::uint64_t& word : words) sent.push_back(peer.send(one(word), 1));
      for (const std::uint64_t expected : words) {
        std::uint64_t word = 0;
        ASSERT_EQ(worker.receive(one(word), 1, {.deadline = patience}).get().source, peer);
        ASSERT_EQ(word, expected);
      }
      ASSERT_EQ(wait_all(sent), success);
      ASSERT_EQ(events.take(), peer);
      ASSERT_EQ(events.size(), 0U);
      ASSERT_EQ(peer.transport(), GetParam().transport);
      other.meet();
    }
  });
}

TEST_P(LazyConnection, AGroupConnectsAllToAll) {
  constexpr std::uint64_t count = 8;
  std::vector<Worker> workers;
  std::vector<Address> addresses;
  while (workers.size() < count) {
    const bool near = workers.size() % 2 == 0;
    addresses.push_back(workers.emplace_back(near ? settings : opposite()).address());
  }
  std::vector<std::jthread> ranks;
  for (std::uint64_t rank = 0; rank < count; ++rank) {
    ranks.emplace_back([&, rank] {
      std::vector<Request> sent;
      sent.reserve(addresses.size());
      for (const Address& to : addresses)
        sent.push_back(workers[rank].connect(to).send(one(rank), 1));
      for (std::uint64_t from = 0; from < count; ++from) {
        std::uint64_t word = count;
        const Peer peer = workers[rank].connect(addresses[from]);
        EXPECT_EQ(peer.receive(one(word), 1).wait().error, success);
        EXPECT_EQ(word, from);
      }
      EXPECT_EQ(wait_all(sent), success);
    });
  }
}

TEST_P(LazyConnection, AClosedConnectionCanBeMadeAgain) {
  in_both([&](const Process& other) {
    Worker worker(settings);
    const Address address = exchange_addresses(worker, other);
    Peer previous;
    for (std::uint64_t round = 0; round < 10; ++round) {
      const Peer peer = worker.connect(address);
      EXPECT_NE(peer, previous);
      send_word(peer, round, 1);
      EXPECT_EQ(receive_word(peer, 1), round);
      other.meet();
      peer.close().get();
      other.meet();
      previous = peer;
    }
  });
}

TEST_P(LazyConnection, AnUnusedPeerClosesWithoutConnecting) {
  Worker target(settings);
  Worker worker(settings);
  const Inbox<Peer> arrived;
  target.on_peer_arrived(arrived);
  EXPECT_EQ(worker.connect(target.address()).close().wait().error, success);
  target.close().get();
  EXPECT_EQ(arrived.size(), 0U);
}

TEST_P(LazyConnection, AWorkerThatOnlyConnectsOpensNoPort) {
  pair([](Side&) { EXPECT_GT(listening_sockets(), 0U); },
       [](Side& side) {
         EXPECT_EQ(listening_sockets(), 0U);
         const Address address = side.worker.address();
         EXPECT_GT(listening_sockets(), 0U);
         EXPECT_EQ(side.worker.address(), address);
       });
}

TEST_P(LazyConnection, ASenderThatClosesAtOnceStillMergesWithItsReceiversCall) {
  for (int round = 0; round < trimmed(6, 30); ++round) {
    Worker sender(opposite());
    Worker receiver(settings);
    const Peer to = sender.connect(receiver.address());
    const Peer from = receiver.connect(sender.address());
    const std::uint64_t word = 7;
    to.send(one(word), 1).detach();
    const Request closed = sender.close();
    ASSERT_EQ(receive_word(from, 1), word);
    ASSERT_EQ(closed.wait().error, success);
  }
}

}  // namespace
}  // namespace headway::test
