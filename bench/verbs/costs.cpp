// What Headway spends over verbs, apart from time. bench/README.md gives the method.
#include <malloc.h>

#include <headway/headway.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <fstream>
#include <future>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "support/clock.hpp"
#include "support/devices.hpp"
#include "support/headway.hpp"
#include "support/pair_command.hpp"
#include "support/pair_workload.hpp"
#include "support/payload.hpp"
#include "verbs/allocations.hpp"

namespace bench {
namespace {

constexpr std::string_view usage = R"(
Arguments: WORKLOAD verbs [OPTION NUMBER]...
  requests     [--trips 10000]     work requests for each 8-byte message; only on Soft-RoCE
  allocations  [--trips 10000]     allocations for each 8-byte message
  connections  [--count 64]        the memory that each further idle connection takes
  unattended   [--size 33554432]   one message, while both sides sleep)";

// Every SEND that a Soft-RoCE port has finished, whether signalled or not.
double sends_on(const std::string& port) {
  // The kernel serves a cached value for about 10 ms.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::size_t colon = port.find(':');
  const std::string path = "/sys/class/infiniband/" + port.substr(0, colon) + "/ports/" +
                           port.substr(colon + 1) + "/hw_counters/rdma_sends";
  double count = 0;
  if (!(std::ifstream(path) >> count)) throw std::runtime_error("cannot read " + path);
  return count;
}

double heap_bytes() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

// The queues that the provider has mapped from the kernel.
double queue_bytes() {
  std::ifstream maps("/proc/self/maps");
  std::size_t total = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/dev/infiniband/") == std::string::npos) continue;
    total += std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    total -= std::stoull(line, nullptr, 16);
  }
  return static_cast<double>(total);
}

class Link : public HeadwayConnection {
 public:
  using HeadwayConnection::connect;
  using HeadwayConnection::HeadwayConnection;
  using HeadwayConnection::peer;
  using HeadwayConnection::worker;
};

class Costs;

struct Command : PairCommand {
  Figures (Costs::*workload)() = nullptr;
  std::size_t count = 64;
};

// Both sides call the same member, and the leader's figures count.
class Costs {
 public:
  Costs(Link& link, Side& side, const Command& command)
      : link_(link), side_(side), command_(command) {}

  Figures requests() {
    const std::string port = device_of(side_);
    // On one port, each side would count the other's too.
    const double sharers = side_.exchange(port) == port ? 2 : 1;
    return {{"each", for_each_message([&] { return sends_on(port); }) / sharers}};
  }

  Figures allocations() {
    return {{"each", for_each_message([] { return static_cast<double>(bench::allocations()); })}};
  }

  // The first connection has paid for what all of a worker's share.
  Figures connections() {
    std::vector<headway::Peer> peers;
    peers.reserve(command_.count);
    const Memory before = idle_memory();
    while (peers.size() < command_.count) {
      peers.push_back(link_.connect(side_));
      round_trips(peers.back(), 1);
      if (peers.back().transport() != command_.transport) throw std::runtime_error("no verbs");
    }
    const Memory after = idle_memory();
    const auto each = [&](double bytes) {
      return std::max(bytes, side_.exchange(bytes)) / static_cast<double>(peers.size()) / 1024;
    };
    return {{"own_kib", each(after.heap + after.pools - before.heap - before.pools)},
            {"heap_kib", each(after.heap - before.heap)},
            {"pools_kib", each(after.pools - before.pools)},
            {"queues_kib", each(after.queues - before.queues)}};
  }

  Figures unattended() {
    const Buffers buffers(1, command_.size);
    if (side_.leads()) stamp(buffers[0], 0);
    std::promise<headway::Completion> promise;
    std::future<headway::Completion> ended = promise.get_future();
    side_.meet();
    const double start = now();
    headway::Request request =
        side_.leads() ? link_.peer().send(buffers[0], tag) : link_.peer().receive(buffers[0], tag);
    request.then([promise = std::move(promise)](const headway::Completion& completion) mutable {
      promise.set_value(completion);
    });
    const std::error_code error = ended.get().error;
    const double seconds = now() - start;
    if (error) throw std::system_error(error);
    const double others = side_.exchange(seconds);
    require_intact(is_stamped(buffers[0], 0));
    return {{"transfer_ms", std::max(seconds, others) * 1e3}};
  }

 private:
  static constexpr headway::Tag tag = 1;

  struct Memory {
    double heap;
    double pools;
    double queues;
  };

  void round_trips(const headway::Peer& peer, std::size_t trips) {
    Word word = 0;
    for (Word trip = 0; trip < trips; ++trip) {
      if (side_.leads()) peer.send(std::span(&trip, 1), tag).get();
      peer.receive(std::span(&word, 1), tag).get();
      require_intact(word == trip);
      if (!side_.leads()) peer.send(std::span(&word, 1), tag).get();
    }
  }

  // How far `counter` rises on both sides together, for each message of a warm ping-pong.
  template <class Counter>
  double for_each_message(Counter counter) {
    round_trips(link_.peer(), command_.trips);
    side_.meet();
    const double before = counter();
    if (before == 0) throw std::runtime_error("the counter does not count");
    side_.meet();
    round_trips(link_.peer(), command_.trips);
    const double rise = counter() - before;
    return (rise + side_.exchange(rise)) / static_cast<double>(2 * command_.trips);
  }

  Memory idle_memory() {
    side_.meet();
    // A pool keeps a spare chunk for up to a second.
    std::this_thread::sleep_for(std::chrono::milliseconds(1100));
    const auto pools = static_cast<double>(link_.worker().statistics().pooled_bytes);
    const Memory memory{heap_bytes(), pools, queue_bytes()};
    side_.meet();
    return memory;
  }

  Link& link_;
  Side& side_;
  const Command& command_;
};

Command parse_command(std::span<char* const> arguments) {
  const std::map<std::string, Figures (Costs::*)()> workloads{{"requests", &Costs::requests},
                                                              {"allocations", &Costs::allocations},
                                                              {"connections", &Costs::connections},
                                                              {"unattended", &Costs::unattended}};
  Command defaults;
  defaults.size = std::size_t{32} << 20U;

  const Parser parser(usage);
  auto command =
      parse_pair_command(parser, arguments, workloads, {{"--count", &Command::count}}, defaults);
  parser.require(command.transport == "verbs", "the transport is verbs");
  parser.require(command.count > 0, "--count may not be 0");
  return command;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::exit_status_of([&] {
    const bench::Command command = bench::parse_command({argv + 1, argv + argc});
    bench::run_on_pair<bench::Link, bench::Costs>(
        command, [&](bench::Costs& costs) { return (costs.*command.workload)(); });
  });
}
