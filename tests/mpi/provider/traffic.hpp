// Two endpoints that talk, and short ways to post messages and to await their entries.
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <functional>
#include <string>
#include <thread>

#include "objects.hpp"
#include "support/payload.hpp"
#include "support/waiting.hpp"

namespace headway::test {

inline constexpr int patience_ms = std::chrono::milliseconds(patience).count();
inline constexpr int moment_ms = moment.count();
// A message of this size leaves its sender only once it is matched.
inline constexpr std::size_t large = 200_KiB + 3;
inline constexpr std::uint64_t all_bits = ~std::uint64_t{0};
inline constexpr std::uint64_t cq_data = 0xfedc'ba98'7654'3210;
inline constexpr std::array<std::uint64_t, 2> kinds{FI_MSG, FI_TAGGED};

// A context that stands for a small number.
fi_context* context(Number id);

// The arguments of fi_sendmsg, fi_recvmsg, or their tagged forms.
struct Transfer {
  std::uint64_t kind = FI_TAGGED;
  std::span<std::byte> bytes{};
  fi_addr_t peer = FI_ADDR_UNSPEC;
  std::uint64_t tag = 0;
  std::uint64_t ignore = 0;
  Number id = 0;
  std::uint64_t flags = 0;
};

ssize_t try_send(fid_ep* ep, const Transfer& transfer);
ssize_t try_receive(fid_ep* ep, const Transfer& transfer);
void send(fid_ep* ep, const Transfer& transfer, Where where = Where::current());
void receive(fid_ep* ep, const Transfer& transfer, Where where = Where::current());
// Sends, and returns once the peer has the message.
void deliver(const Port& port, Transfer transfer, Where where = Where::current());

// An entry of either kind from a queue of tagged format.
struct Entry : fi_cq_err_entry {
  fi_addr_t source = FI_ADDR_NOTAVAIL;
  std::string reason;
};

Entry next_entry(fid_cq* cq, Where where = Where::current());
Entry completed(fid_cq* cq, Number id, Where where = Where::current());
Entry failed(fid_cq* cq, Number id, int error, Where where = Where::current());
void expect_empty(fid_cq* cq, Where where = Where::current());
// The same, after watching for a moment.
void expect_quiet(fid_cq* cq, Where where = Where::current());

// Runs `body` in another thread, and returns once that has had a moment to block.
std::jthread blocked_in(const std::function<void()>& body);

// Runs a test over each transport.
class OverTransport : public testing::TestWithParam<const char*> {
  Variable transport_{"HEADWAY_TRANSPORTS", GetParam()};
};

#define OVER_EACH_TRANSPORT(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values("shm", "tcp"), transport_name)
std::string transport_name(const testing::TestParamInfo<const char*>& info);

// Endpoint `a` of one domain and `b` of another, which know each other.
class Pair : public OverTransport {
 protected:
  Pair();
  ~Pair() override;

  static constexpr std::uint64_t seed = 1;
  Bytes out = pattern(large, seed);
  Bytes in{large + 8};
  Node here;
  Node there;
  Port a{here};
  Port b{there};
  fi_addr_t to_b = here.insert(b.name());
  fi_addr_t to_a = there.insert(a.name());

  // Checks that `in` holds the first `size` bytes of `out` and no more, and blanks it.
  void expect_arrived(std::size_t size, Where where = Where::current());
};

}  // namespace headway::test
