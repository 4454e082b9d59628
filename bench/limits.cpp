// What this machine allows, with no library in the way: the floor under every figure in docs/.
// Two pinned processes; each figure is the median of seven rounds. Arguments choose figures by key.
#include <linux/membarrier.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "support/clock.hpp"
#include "support/process.hpp"
#include "support/statistics.hpp"

namespace bench {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;
constexpr std::uint64_t ring_slots = 1024;

struct alignas(128) Counter {
  std::atomic<std::uint64_t> value;
  void await(std::uint64_t wanted) const {
    while (value.load(std::memory_order_acquire) < wanted) {
    }
  }
  void publish(std::uint64_t next) { value.store(next, std::memory_order_release); }
};

struct alignas(64) Slot {
  std::atomic<std::uint64_t> sequence;
  std::uint64_t payload = 0;
};

struct Shared {
  Counter ping, pong;
  std::array<Slot, ring_slots> ring;
};

// Both ends of a TCP connection over loopback.
struct Loopback {
  Loopback() : far(establish(*near)) {
    const int on = 1;
    for (const int end : {*near, *far}) setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }

  static int establish(int client) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t length = sizeof address;
    const Descriptor listener(socket(AF_INET, SOCK_STREAM, 0));
    require_system(bind(*listener, generic, length) == 0 && listen(*listener, 1) == 0 &&
                       getsockname(*listener, generic, &length) == 0 &&
                       connect(client, generic, length) == 0,
                   "loopback");
    return accept(*listener, nullptr, nullptr);
  }

  Descriptor near{socket(AF_INET, SOCK_STREAM, 0)};
  Descriptor far;
};

void put(const Descriptor& end, const std::vector<char>& bytes) {
  require_system(send(*end, bytes.data(), bytes.size(), 0) == std::ssize(bytes), "send");
}

void take(const Descriptor& end, std::vector<char>& bytes) {
  for (std::size_t have = 0; have < bytes.size();) {
    const ssize_t got = recv(*end, &bytes[have], bytes.size() - have, MSG_DONTWAIT);
    if (got > 0) have += static_cast<std::size_t>(got);
  }
}

// Runs `child` in a second process and returns what `parent` measured.
template <class Parent, class Child>
double pair(Parent parent, Child child) {
  const SharedArray<Shared> memory(1);
  Shared& shared = memory.values().front();
  const pid_t first = getpid();
  const pid_t second = fork();
  require_system(second >= 0, "fork");
  if (second == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pin(1);
    child(shared, first);
    std::_Exit(0);
  }
  const double figure = parent(shared, second);
  waitpid(second, nullptr, 0);
  return figure;
}

double cache_line_latency() {
  constexpr std::uint64_t trips = 200'000;
  return pair(
      [](Shared& s, pid_t) {
        s.ping.publish(1);
        s.pong.await(1);
        const double start = now();
        for (std::uint64_t i = 2; i <= trips; ++i) {
          s.ping.publish(i);
          s.pong.await(i);
        }
        return (now() - start) / trips / 2 * 1e6;
      },
      [](Shared& s, pid_t) {
        for (std::uint64_t i = 1; i <= trips; ++i) {
          s.ping.await(i);
          s.pong.publish(i);
        }
      });
}

// With `locked`, the sender takes an uncontended lock for each message, as a thread-safe library
// does.
double ring_rate(bool locked) {
  constexpr std::uint64_t messages = 4'000'000;
  return pair(
      [locked](Shared& s, pid_t) {
        std::atomic<bool> lock{false};
        const double start = now();
        for (std::uint64_t i = 0, room = ring_slots; i < messages; ++i) {
          if (locked) lock.exchange(true, std::memory_order_acquire);
          while (i == room) room = s.pong.value.load(std::memory_order_acquire) + ring_slots;
          s.ring[i % ring_slots].payload = i;
          s.ring[i % ring_slots].sequence.store(i + 1, std::memory_order_release);
          if (locked) lock.store(false, std::memory_order_release);
        }
        s.pong.await(messages);
        return messages / (now() - start) / 1e6;
      },
      [](Shared& s, pid_t) {
        for (std::uint64_t i = 0; i < messages; ++i) {
          const Slot& slot = s.ring[i % ring_slots];
          while (slot.sequence.load(std::memory_order_acquire) != i + 1) {
          }
          if (slot.payload != i) throw std::runtime_error("the ring lost a payload");
          if ((i + 1) % 256 == 0) s.pong.publish(i + 1);
        }
      });
}

// The receiver reads the sender's buffer; with `split`, the sender writes one half of it meanwhile.
double cross_process_copy(bool split) {
  constexpr std::uint64_t copies = 400;
  static std::vector<char> source(mebibyte, 1);
  static std::vector<char> target(mebibyte, 2);
  const std::size_t pulled = split ? mebibyte / 2 : mebibyte;
  return pair(
      [pulled](Shared& s, pid_t other) {
        const iovec local{target.data(), pulled};
        const iovec remote{source.data(), pulled};
        const double start = now();
        for (std::uint64_t i = 1; i <= copies; ++i) {
          s.ping.publish(i);
          require_system(process_vm_readv(other, &local, 1, &remote, 1, 0) > 0, "process_vm_readv");
          s.pong.await(i);
        }
        const double seconds = now() - start;
        s.ping.publish(copies + 1);
        return copies * mebibyte / seconds / 1e9;
      },
      [pulled](Shared& s, pid_t other) {
        const iovec local{source.data() + pulled, mebibyte - pulled};
        const iovec remote{target.data() + pulled, mebibyte - pulled};
        for (std::uint64_t i = 1; i <= copies; ++i) {
          s.ping.await(i);
          require_system(
              pulled == mebibyte || process_vm_writev(other, &local, 1, &remote, 1, 0) > 0,
              "process_vm_writev");
          s.pong.publish(i);
        }
        s.ping.await(copies + 1);
      });
}

double tcp_latency() {
  constexpr int trips = 10'000;
  const Loopback link;
  std::vector<char> word(8);
  return pair(
      [&](Shared&, pid_t) {
        put(link.near, word);
        take(link.near, word);
        const double start = now();
        for (int i = 0; i < trips; ++i) {
          put(link.near, word);
          take(link.near, word);
        }
        return (now() - start) / trips / 2 * 1e6;
      },
      [&](Shared&, pid_t) {
        for (int i = 0; i <= trips; ++i) {
          take(link.far, word);
          put(link.far, word);
        }
      });
}

double tcp_stream() {
  constexpr std::size_t blocks = 400;
  const Loopback link;
  std::vector<char> block(mebibyte, 1);
  return pair(
      [&](Shared&, pid_t) {
        take(link.near, block);
        const double start = now();
        for (std::size_t i = 0; i < blocks; ++i) take(link.near, block);
        return blocks * mebibyte / (now() - start) / 1e9;
      },
      [&](Shared&, pid_t) {
        for (std::size_t i = 0; i <= blocks; ++i) put(link.far, block);
      });
}

// How long a sleeping thread takes to run when its only CPU is held by a thread that computes.
double wake_on_busy_cpu(double fraction) {
  constexpr std::uint64_t wakes = 100;
  const Descriptor doorbell(eventfd(0, 0));
  return pair(
      [&](Shared& s, pid_t) {
        std::vector<double> delays;
        for (std::uint64_t i = 1; i <= wakes; ++i) {
          usleep(2000);
          const double start = now();
          eventfd_write(*doorbell, 1);
          s.pong.await(i);
          delays.push_back((now() - start) * 1e6);
        }
        return quantile(delays, fraction);
      },
      [&](Shared& s, pid_t) {
        const std::jthread sleeper([&] {
          eventfd_t rings = 0;
          for (std::uint64_t i = 1; i <= wakes; ++i) {
            eventfd_read(*doorbell, &rings);
            s.pong.publish(i);
          }
        });
        s.pong.await(wakes);
      });
}

// How long a thread takes to return from `epoll_wait` on a CPU that has nothing else to do.
double wake_from_epoll() {
  constexpr std::uint64_t wakes = 300;
  const Descriptor doorbell(eventfd(0, 0));
  const Descriptor epoll(epoll_create1(0));
  epoll_event event{.events = EPOLLIN, .data = {}};
  require_system(epoll_ctl(*epoll, EPOLL_CTL_ADD, *doorbell, &event) == 0, "epoll_ctl");
  Counter answered{};
  std::vector<double> delays(wakes);
  const std::jthread sleeper([&] {
    pin(1);
    eventfd_t rings = 0;
    for (std::uint64_t i = 0; i < wakes; ++i) {
      epoll_wait(*epoll, &event, 1, -1);
      delays[i] = now();
      eventfd_read(*doorbell, &rings);
      answered.publish(i + 1);
    }
  });
  for (std::uint64_t i = 0; i < wakes; ++i) {
    compute_for(100e-6);
    const double start = now();
    eventfd_write(*doorbell, 1);
    answered.await(i + 1);
    delays[i] -= start;
  }
  return median(delays) * 1e6;
}

double asymmetric_fence() {
  constexpr int calls = 5000;
  require_system(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0,
                 "membarrier");
  std::atomic<bool> running{false};
  const std::jthread busy([&](const std::stop_token& stop) {
    pin(1);
    running = true;
    while (!stop.stop_requested()) {
    }
  });
  while (!running) std::this_thread::yield();
  const double start = now();
  for (int i = 0; i < calls; ++i) syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
  return (now() - start) / calls * 1e6;
}

struct Limit {
  std::string_view key;
  std::string_view unit;
  std::string_view description;
  double (*measure)();
};

constexpr std::array limits{
    Limit{"cache-line", "us", "shared cache line, one way", cache_line_latency},
    Limit{"ring", "M/s", "ring of 64-byte slots", [] { return ring_rate(false); }},
    Limit{"locked-ring", "M/s", "the same with an uncontended lock per send",
          [] { return ring_rate(true); }},
    Limit{"copy", "GB/s", "1 MiB between processes, receiver copies",
          [] { return cross_process_copy(false); }},
    Limit{"split-copy", "GB/s", "1 MiB between processes, each side copies half",
          [] { return cross_process_copy(true); }},
    Limit{"tcp-latency", "us", "polled TCP on loopback, one way", tcp_latency},
    Limit{"tcp-stream", "GB/s", "1 MiB writes to TCP on loopback, one buffer", tcp_stream},
    Limit{"wake", "us", "wake a thread whose CPU computes, median",
          [] { return wake_on_busy_cpu(0.5); }},
    Limit{"wake-p95", "us", "wake a thread whose CPU computes, 95th percentile",
          [] { return wake_on_busy_cpu(0.95); }},
    Limit{"epoll-wake", "us", "wake a thread in epoll_wait on an idle CPU, median",
          wake_from_epoll},
    Limit{"membarrier", "us", "membarrier with one other running thread", asymmetric_fence},
};

// The driver reads the first two columns.
void report(const Limit& limit) {
  alarm(60);  // A side whose peer has died would spin for ever.
  std::vector<double> rounds(7);
  std::ranges::generate(rounds, limit.measure);
  std::ranges::sort(rounds);
  std::cout << std::fixed << std::setprecision(3) << std::left << std::setw(12) << limit.key
            << std::right << std::setw(9) << rounds[rounds.size() / 2] << ' ' << std::left
            << std::setw(5) << limit.unit << limit.description << " (" << rounds.front() << " to "
            << rounds.back() << ")\n"
            << std::flush;
}

void run(const std::vector<std::string>& keys) {
  pin(0);
  prctl(PR_SET_PTRACER, getpid());
  if (keys.empty()) std::ranges::for_each(limits, report);
  for (const std::string& key : keys) {
    const auto* const limit = std::ranges::find(limits, key, &Limit::key);
    if (limit == limits.end()) throw std::invalid_argument("no figure has the key " + key);
    report(*limit);
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    bench::run({argv + 1, argv + argc});
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
