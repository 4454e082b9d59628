// Which receive takes which message.
#include <array>

#include "harness.hpp"

namespace headway::test {
namespace {

// Messages to the right, all in flight at once, each with contents of its own.
struct Train {
  Train(int count, std::span<const int> lengths) {
    for (int index = 0; index < count; ++index) {
      cars.emplace_back(lengths[cars.size() % lengths.size()], index);
    }
  }

  void send_with_one_tag() {
    for (Exchange& car : cars) requests.push_back(car.start_send(right(), 1));
  }

  void finish() {
    wait_for(requests);
    for (const Exchange& car : cars) car.verify();
  }

  std::vector<Exchange> cars;
  std::vector<MPI_Request> requests;
};

// A small message could overtake a large one, which takes longer and another path.
constexpr std::array mixed_sizes = {100'000, 8, 20'000, 0, 8192, 65'537, 1};

void order_of_unexpected_messages() {
  Train train(scaled(21, 210), mixed_sizes);
  train.send_with_one_tag();
  barrier();
  for (Exchange& car : train.cars) check_status(car.receive(left(), 1), left(), 1, car.size());
  train.finish();
}

void order_of_posted_receives() {
  Train train(scaled(28, 280), mixed_sizes);
  for (Exchange& car : train.cars) {
    const std::size_t index = train.requests.size();
    train.requests.push_back(car.post_receive(index % 2 == 0 ? left() : MPI_ANY_SOURCE,
                                              index % 4 < 2 ? 1 : MPI_ANY_TAG));
  }
  barrier();
  train.send_with_one_tag();
  train.finish();
}

void receive_backwards(Train train) {
  int tag = 0;
  for (Exchange& car : train.cars) train.requests.push_back(car.start_send(right(), tag++));
  barrier();
  while (tag-- > 0) {
    Exchange& car = train.cars[static_cast<std::size_t>(tag)];
    check_status(car.receive(left(), tag), left(), tag, car.size());
  }
  train.finish();
}

void many_unexpected() {
  receive_backwards(Train(scaled(4000, 20'000) / ranks(), std::array{8, 100}));
}

// A worker keeps 16 MiB of unmatched messages, and the last one sent is wanted first.
void more_unexpected_than_is_kept() {
  receive_backwards(Train(ranks() > 4 ? scaled(10, 300) : 300, std::array{60'000}));
}

void largest_tag() {
  int* bound = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found);
  check(found != 0, "MPI_TAG_UB is missing");
  // They differ only in the top bit.
  const std::array tags = {*bound, *bound >> 1};
  Exchange first(8, 0);
  Exchange second(8, 1);
  std::array sends = {first.start_send(right(), tags[0]), second.start_send(right(), tags[1])};
  check_status(second.receive(left(), tags[1]), left(), tags[1], 8);
  check_status(first.receive(left(), MPI_ANY_TAG), left(), tags[0], 8);
  wait_for(sends);
  first.verify();
  second.verify();
}

void named_sources() {
  for (const int size : {8, 70'000}) {
    std::vector<Exchange> exchanges;
    std::vector<MPI_Request> sends(static_cast<std::size_t>(ranks()));
    for (int peer = 0; MPI_Request & send : sends) {
      send = exchanges.emplace_back(size, size, peer).start_send(peer, 1);
      ++peer;
    }
    barrier();
    for (int peer = ranks() - 1; peer >= 0; --peer) {
      check_status(exchanges[static_cast<std::size_t>(peer)].receive(peer, 1), peer, 1, size);
    }
    wait_for(sends);
    for (const Exchange& exchange : exchanges) exchange.verify();
  }
}

void wildcards() {
  for (const int base : {0, 70'000}) {
    // Each sender has a tag and a size of its own, which the status must give.
    Exchange mine(base + rank(), base);
    std::vector<MPI_Request> sends(static_cast<std::size_t>(ranks()));
    for (int peer = 0; MPI_Request & send : sends) send = mine.start_send(peer++, 100 + rank());
    std::vector<bool> heard(sends.size());
    for (int count = 0; count < ranks(); ++count) {
      Bytes in = blank(base + ranks());
      MPI_Status status{};
      MPI_Recv(in.data(), base + ranks(), MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
               &status);
      const int source = status.MPI_SOURCE;
      const int size = base + source;
      check_status(status, source, 100 + source, size);
      check(!heard.at(static_cast<std::size_t>(source)), "a message came twice");
      heard[static_cast<std::size_t>(source)] = true;
      in.resize(static_cast<std::size_t>(size));
      check_same(in, pattern(size, source, base));
      count_exchanged(mine.size(), size, source);
    }
    wait_for(sends);
    barrier();
  }
}

}  // namespace

Scenarios matching_scenarios() {
  return {
      {"order_of_unexpected_messages", order_of_unexpected_messages},
      {"order_of_posted_receives", order_of_posted_receives},
      {"tags_backwards", [] { receive_backwards(Train(14, mixed_sizes)); }},
      {"many_unexpected", many_unexpected},
      {"more_unexpected_than_is_kept", more_unexpected_than_is_kept},
      {"largest_tag", largest_tag},
      {"named_sources", named_sources},
      {"wildcards", wildcards},
  };
}

}  // namespace headway::test
