// Posting and polling. Nothing here allocates.
#include "verbs/strict/state.hpp"

#include <span>
#include <utility>

namespace headway::test::strict {
namespace {

Ticket& ticket_of(std::uint64_t id) {
  return *reinterpret_cast<Ticket*>(id);  // NOLINT(performance-no-int-to-ptr)
}

Work work_of(const ibv_recv_wr& /*request*/) { return Work::receive; }

Work work_of(const ibv_send_wr& request) {
  switch (request.opcode) {
    case IBV_WR_RDMA_READ: return Work::read;
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM: return Work::write;
    default: return Work::send;
  }
}

void check_registered(const Device& device, const WorkQueue& queue, const ibv_sge& piece,
                      Work work) {
  const auto found = device.regions.find(piece.lkey);
  require(found != device.regions.end() && found->second.domain == queue.domain, "the local key ",
          piece.lkey, " is not registered in the queue's protection domain");
  const Registration& region = found->second.registration;
  require(piece.addr >= region.iova && piece.length <= region.size &&
              piece.addr - region.iova <= region.size - piece.length,
          "a piece of ", piece.length, " bytes lies outside its registration");
  if (work != Work::receive && work != Work::read) return;
  require((region.access & IBV_ACCESS_LOCAL_WRITE) != 0,
          "a receive or read lands in a registration without LOCAL_WRITE");
  require(work != Work::read || !device.iwarp || (region.access & IBV_ACCESS_REMOTE_WRITE) != 0,
          "a read on iWARP lands in a registration without REMOTE_WRITE");
}

// Returns their total size.
template <class Request>
std::uint64_t check_pieces(const Device& device, const WorkQueue& queue, const Request& request,
                           bool is_inline) {
  const auto pieces = static_cast<std::uint32_t>(request.num_sge);
  require(pieces <= queue.max_pieces, "a work request has ", pieces,
          " pieces, and its queue takes ", queue.max_pieces);
  std::uint64_t size = 0;
  for (const ibv_sge& piece : std::span(request.sg_list, pieces)) {
    require(piece.length > 0, "a piece has no length, which some adapters read as 2 GiB");
    if (!is_inline) check_registered(device, queue, piece, work_of(request));
    size += piece.length;
  }
  return size;
}

void check_send(const Device& device, const QueuePair& pair, const ibv_send_wr& request) {
  // On iWARP the kernel moves the queue pair, and sets its depths, as it connects.
  require(device.iwarp || pair.state == IBV_QPS_RTS || pair.state == IBV_QPS_ERR,
          "work is posted to a queue pair that is not ready to send");
  const bool is_inline = (request.send_flags & IBV_SEND_INLINE) != 0;
  if (work_of(request) == Work::read) {
    require(!is_inline, "a read is posted inline");
    require(device.iwarp || pair.read_depth > 0, "a read is posted with a read depth of zero");
    require(request.num_sge <= device.limits.max_sge_rd, "a read has ", request.num_sge,
            " pieces, and the device takes ", device.limits.max_sge_rd);
  }
  const std::uint64_t size = check_pieces(device, *pair.sends, request, is_inline);
  require(!is_inline || size <= pair.max_inline, size,
          " bytes are posted inline, over the limit of ", pair.max_inline);
  require(size <= device.max_message, "a message of ", size, " bytes is over the port's limit of ",
          device.max_message);
}

template <class Request>
void issue(Ticket& ticket, Request& request) {
  ticket.work = work_of(request);
  ticket.id = std::exchange(request.wr_id, reinterpret_cast<std::uintptr_t>(&ticket));
  WorkQueue& queue = *ticket.queue;
  ++queue.outstanding;
  if (queue.completions == nullptr) return;
  // Unsignalled requests count, since they complete when they are flushed.
  const int capacity = queue.completions->real->cqe;
  require(std::cmp_less_equal(++queue.completions->owed, capacity), "a completion queue of ",
          capacity, " entries could overrun");
}

void release(WorkQueue& queue, std::size_t requests) {
  queue.outstanding -= requests;
  if (queue.completions != nullptr) queue.completions->owed -= requests;
}

bool is_signalled(const QueuePair& pair, const ibv_send_wr& request) {
  return pair.signals_all || (request.send_flags & IBV_SEND_SIGNALED) != 0;
}

void admit_send(const Device& device, const QueuePair& pair, ibv_send_wr& request) {
  check_send(device, pair, request);
  WorkQueue& queue = *pair.sends;
  const std::size_t depth = queue.tickets.size();
  require(queue.outstanding < depth, "a send queue of ", depth,
          " is full: only polling a signalled completion frees its slots");
  queue.unsignalled = is_signalled(pair, request) ? 0 : queue.unsignalled + 1;
  require(queue.unsignalled < depth, "a send queue of ", depth,
          " is filled with no signalled request, and so can never drain");
  issue(queue.tickets[(queue.oldest + queue.outstanding) % depth], request);
}

void count_send(const QueuePair& pair, const ibv_send_wr& request) {
  count(totals.work_requests);
  if (is_signalled(pair, request)) count(totals.signalled);
  if ((request.send_flags & IBV_SEND_INLINE) != 0) count(totals.inlined);
  const Work work = work_of(request);
  count(work == Work::read ? totals.reads : work == Work::write ? totals.writes : totals.sends);
}

// Has `post` take the chain, or its part before an injected failure.
template <class Request, class Post>
int post_until_fault(Device& device, Request* first, Request** bad, Post post) {
  if (!device.post_fault) return post(first);
  Request** link = &first;
  while (*link != nullptr && work_of(**link) != device.post_fault->work) link = &(*link)->next;
  if (*link == nullptr) return post(first);
  Request* const refused = std::exchange(*link, nullptr);
  const int error = first != nullptr ? post(first) : 0;
  *link = refused;
  if (error != 0) return error;
  *bad = refused;
  return std::exchange(device.post_fault, std::nullopt)->code;
}

// Gives the requests their own ids back, and tells `settle` whether each was posted.
template <class Request, class Settle>
void restore(Request* first, const Request* first_refused, Settle settle) {
  bool posted = true;
  for (Request* request = first; request != nullptr; request = request->next) {
    posted = posted && request != first_refused;
    Ticket& ticket = ticket_of(request->wr_id);
    request->wr_id = ticket.id;
    if (!posted) release(*ticket.queue, 1);
    settle(*request, ticket, posted);
  }
}

int post_send(ibv_qp* target, ibv_send_wr* first, ibv_send_wr** bad) {
  Device& device = *device_of(target->context);
  const std::scoped_lock lock(device.mutex);
  const QueuePair& pair = known(device.queue_pairs, target->qp_num, "queue pair");
  count(totals.post_calls);
  std::size_t unsignalled = pair.sends->unsignalled;
  for (ibv_send_wr* request = first; request != nullptr; request = request->next) {
    admit_send(device, pair, *request);
  }
  *bad = nullptr;  // It stays so if all were queued, and only the doorbell failed.
  const int error = post_until_fault(device, first, bad, [&](ibv_send_wr* chain) {
    return device.real_ops.post_send(target, chain, bad);
  });
  restore(first, error != 0 ? *bad : nullptr,
          [&](const ibv_send_wr& request, Ticket&, bool posted) {
            if (!posted) return;
            count_send(pair, request);
            unsignalled = is_signalled(pair, request) ? 0 : unsignalled + 1;
          });
  pair.sends->unsignalled = unsignalled;
  return error;
}

template <class Post>
int post_receives(Device& device, WorkQueue& queue, ibv_recv_wr* first, ibv_recv_wr** bad,
                  std::uint64_t& total, Post post) {
  for (ibv_recv_wr* request = first; request != nullptr; request = request->next) {
    check_pieces(device, queue, *request, false);
    require(!queue.spare.empty(), "a receive queue of ", queue.tickets.size(), " is full");
    issue(*queue.spare.back(), *request);
    queue.spare.pop_back();
  }
  *bad = nullptr;
  const int error = post_until_fault(device, first, bad, post);
  restore(first, error != 0 ? *bad : nullptr, [&](const ibv_recv_wr&, Ticket& ticket, bool posted) {
    if (posted) {
      count(total);
    } else {
      queue.spare.push_back(&ticket);
    }
  });
  return error;
}

int post_recv(ibv_qp* target, ibv_recv_wr* first, ibv_recv_wr** bad) {
  Device& device = *device_of(target->context);
  const std::scoped_lock lock(device.mutex);
  const QueuePair& pair = known(device.queue_pairs, target->qp_num, "queue pair");
  require(pair.receives != nullptr, "a receive is posted to a queue pair that has a shared queue");
  require(device.iwarp || pair.state != IBV_QPS_RESET,
          "a receive is posted to a queue pair that is not initialised");
  return post_receives(
      device, *pair.receives, first, bad, totals.receives,
      [&](ibv_recv_wr* chain) { return device.real_ops.post_recv(target, chain, bad); });
}

int post_srq_recv(ibv_srq* target, ibv_recv_wr* first, ibv_recv_wr** bad) {
  Device& device = *device_of(target->context);
  const std::scoped_lock lock(device.mutex);
  WorkQueue& queue = *known(device.shared_queues, target, "shared receive queue");
  return post_receives(device, queue, first, bad, totals.shared_receives, [&](ibv_recv_wr* chain) {
    return device.real_ops.post_srq_recv(target, chain, bad);
  });
}

// A send's completion also frees the slots of the unsignalled ones before it.
void redeem(Ticket& ticket) {
  WorkQueue& queue = *ticket.queue;
  if (queue.destroyed) return;
  if (ticket.work == Work::receive) {
    queue.spare.push_back(&ticket);
    release(queue, 1);
    return;
  }
  const std::size_t depth = queue.tickets.size();
  const auto index = static_cast<std::size_t>(&ticket - queue.tickets.data());
  const std::size_t freed = (index + depth - queue.oldest) % depth + 1;
  if (freed > queue.outstanding) return;  // Soft-iWARP lets a write finish before a read.
  queue.oldest = (index + 1) % depth;
  release(queue, freed);
}

// Returns whether the program gets to see it.
bool complete(Device& device, ibv_wc& completion) {
  require(completion.status != IBV_WC_RNR_RETRY_EXC_ERR,
          "a send met receiver-not-ready: no receive was posted for it");
  Ticket& ticket = ticket_of(completion.wr_id);
  completion.wr_id = ticket.id;
  redeem(ticket);
  const auto found = device.queue_pairs.find(completion.qp_num);
  if (found == device.queue_pairs.end()) return !device.machine.purges_completions;

  if (completion.status == IBV_WC_SUCCESS) {
    if (found->second.flushing) {
      completion.status = IBV_WC_WR_FLUSH_ERR;
    } else if (device.completion_fault && device.completion_fault->work == ticket.work) {
      completion.status = static_cast<ibv_wc_status>(device.completion_fault->code);
      device.completion_fault.reset();
      break_queue_pair(found->second);
    }
  }
  if (completion.status != IBV_WC_SUCCESS) {
    // These are undefined now, so make them misleading.
    completion.opcode = ticket.work == Work::receive ? IBV_WC_SEND : IBV_WC_RECV;
    completion.byte_len = ~0U;
  }
  return true;
}

int poll_cq(ibv_cq* polled, int most, ibv_wc* completions) {
  Device& device = *device_of(polled->context);
  const std::scoped_lock lock(device.mutex);
  CompletionQueue& queue = known(device.completion_queues, polled, "completion queue");
  if (queue.broken) return 0;
  int kept = 0;
  while (kept < most) {
    const int wanted = most - kept;
    const int found = device.real_ops.poll_cq(polled, wanted, completions + kept);
    if (found < 0) return kept > 0 ? kept : found;
    for (ibv_wc& completion : std::span(completions + kept, static_cast<std::size_t>(found))) {
      if (complete(device, completion)) completions[kept++] = completion;
    }
    if (found < wanted) {
      queue.retired.clear();
      break;
    }
  }
  return kept;
}

int req_notify_cq(ibv_cq* armed, int solicited_only) {
  Device& device = *device_of(armed->context);
  const std::scoped_lock lock(device.mutex);
  known(device.completion_queues, armed, "completion queue");
  require(armed->channel != nullptr, "a completion queue with no channel is armed");
  return device.real_ops.req_notify_cq(armed, solicited_only);
}

}  // namespace

// The device's address goes in a slot that nothing reads, so that finding it takes no lock.
void patch(Device& device) {
  ibv_context_ops& operations = device.context.ops;
  operations.post_send = post_send;
  operations.post_recv = post_recv;
  operations.post_srq_recv = post_srq_recv;
  operations.poll_cq = poll_cq;
  operations.req_notify_cq = req_notify_cq;
  operations._compat_detach_mcast = reinterpret_cast<void* (*)()>(&device);
}

Device* device_of(ibv_context* context) {
  if (context == nullptr || context->ops.post_send != post_send) return nullptr;
  auto* const device = reinterpret_cast<Device*>(context->ops._compat_detach_mcast);
  require(device->generation == generation(), "a forked child uses its parent's context");
  return device;
}

}  // namespace headway::test::strict
