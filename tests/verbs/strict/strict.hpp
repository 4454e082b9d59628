// The strict layer stands between Headway and libibverbs in any test program that links it. It ends
// the process, with a line that begins "strict verbs:", on what real adapters refuse and software
// devices forgive. These are its controls and counters.
//
// Any thread may use them. They cover this process only, and only what was opened through symbols
// from `dlvsym`. A `device` is a name such as "rxe0", and an empty one means any.
#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headway::test::strict {

// Totals since the process began. Subtract two to see what happened between them.
struct Counts {
  std::uint64_t post_calls = 0;     // Of ibv_post_send.
  std::uint64_t work_requests = 0;  // What those posted; the next five are among them.
  std::uint64_t signalled = 0;
  std::uint64_t inlined = 0;
  std::uint64_t sends = 0;
  std::uint64_t writes = 0;
  std::uint64_t reads = 0;
  std::uint64_t receives = 0;         // Posted to a queue pair's own queue.
  std::uint64_t shared_receives = 0;  // Posted to a shared one.
  std::uint64_t registrations = 0;
  std::uint64_t remote_registrations = 0;  // Those of them with any remote right.
  std::uint64_t queue_pairs = 0;           // Created.
  std::uint64_t resizes = 0;               // Of completion queues.

  friend Counts operator-(Counts later, const Counts& earlier);
};
Counts counts();

// The objects that exist now.
struct Live {
  std::size_t contexts = 0;
  std::size_t protection_domains = 0;
  std::size_t registrations = 0;
  std::size_t completion_channels = 0;
  std::size_t completion_queues = 0;
  std::size_t shared_queues = 0;
  std::size_t queue_pairs = 0;
  std::size_t event_channels = 0;
  std::size_t ids = 0;

  // Such as "2 queue pairs, 1 ids"; empty if there is nothing.
  [[nodiscard]] std::string to_string() const;
  friend bool operator==(const Live&, const Live&) = default;
};
Live live();

struct Registration {
  const std::byte* address = nullptr;
  std::size_t size = 0;
  std::uint64_t iova = 0;  // What work requests call its first byte.
  unsigned access = 0;     // IBV_ACCESS_*.
};
std::vector<Registration> live_registrations(std::string_view device = {});

// How the machine differs from the real one. The first two take effect when Headway next loads the
// libraries, so while nothing holds them; the rest, when it next lists or opens a device.
struct Machine {
  std::string missing_library{};               // Such as "librdmacm.so.1".
  std::vector<std::string> missing_symbols{};  // Such as "ibv_reg_mr_iova2".
  bool no_devices = false;
  bool needs_fork_init = false;  // Until ibv_fork_init, which must precede all registrations.

  std::string device{};  // The one to which the rest applies.
  bool no_permission = false;
  bool no_reliable_connections = false;
  bool port_down = false;
  bool no_shared_queues = false;
  bool no_resize = false;
  bool purges_completions = false;  // Destroying a queue pair drops its unpolled ones, as on mlx5.
  std::optional<int> max_cqe{};     // Devices round sizes up, so choose a power of two less one.
  std::optional<std::uint32_t> max_inline{};
  std::optional<std::uint32_t> max_message{};
  std::optional<int> max_read_depth{};
};

// Alters the machine while it lives. One at a time.
class Altered {
 public:
  explicit Altered(Machine machine);
  Altered(const Altered&) = delete;
  Altered& operator=(const Altered&) = delete;
  ~Altered();
};

// How often each set-up call that can fail has been made, by its name, such as "ibv_create_qp".
// All ways to register count as "ibv_reg_mr". Calls that tear down are not among them.
std::map<std::string, std::size_t> set_up_calls();

struct CallFault {
  std::string name{};    // Empty for any set-up call.
  std::string device{};  // If given, calls that name no device are left alone.
  std::size_t skip = 0;  // How many such calls succeed first.
  std::size_t times = 1;
  int error = EIO;
};

// Makes set-up calls fail while it lives. One at a time.
class FailingCall {
 public:
  explicit FailingCall(CallFault fault);
  FailingCall(const FailingCall&) = delete;
  FailingCall& operator=(const FailingCall&) = delete;
  ~FailingCall();

  // How many have failed so far.
  [[nodiscard]] std::size_t failures() const;
};

// Raises an asynchronous event in each open context of `device`, for each object of the kind that
// the event names, and returns how many that made. The damage is done too:
//   DEVICE_FATAL               nothing completes any more, nothing can be made, queue pairs stop
//   CQ_ERR                     nothing completes there any more, and its queue pairs stop
//   SRQ_ERR                    its queue pairs go to the error state
//   QP_FATAL, QP_REQ_ERR, QP_ACCESS_ERR    the queue pair does
// Other events change nothing.
std::size_t raise_event(std::string_view device, ibv_event_type type);

enum class Work { send, write, read, receive };

// In each open context of `device`, the next successful completion of such work reports `status`
// instead, and its queue pair goes to the error state. Only signalled work has a completion.
// Returns the number of contexts.
std::size_t fail_next_completion(std::string_view device, Work work, ibv_wc_status status);

// The same for the next such work request, which is refused with `error`. Those before it in its
// chain are posted.
std::size_t fail_next_post(std::string_view device, Work work, int error = EINVAL);

// How many faults from the last three functions have yet to strike or be fetched.
std::size_t waiting_faults();

}  // namespace headway::test::strict
