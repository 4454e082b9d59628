// Making, changing and destroying queues of every kind.
#include "verbs/strict/hooks.hpp"
#include "verbs/strict/state.hpp"

#include <array>

namespace headway::test::strict {
namespace {

std::nullptr_t refuse(int error) {
  errno = error;
  return nullptr;
}

ibv_comp_channel* create_comp_channel(ibv_context* context) {
  if (injected_error("ibv_create_comp_channel", context) != 0) return nullptr;
  ibv_comp_channel* const channel = real<create_comp_channel>(context);
  if (Device* const device = device_of(context); device != nullptr && channel != nullptr) {
    const std::scoped_lock lock(device->mutex);
    device->channels.insert(channel);
  }
  return channel;
}

int destroy_comp_channel(ibv_comp_channel* channel) {
  if (Device* const device = device_of(channel->context)) {
    const std::scoped_lock lock(device->mutex);
    for (const auto& [queue, state] : device->completion_queues) {
      require(queue->channel != channel, "a completion channel is destroyed before its queues");
    }
    device->channels.erase(channel);
  }
  return real<destroy_comp_channel>(channel);
}

ibv_cq* create_cq(ibv_context* context, int size, void* owner, ibv_comp_channel* channel,
                  int vector) {
  if (injected_error("ibv_create_cq", context) != 0) return nullptr;
  Device* const device = device_of(context);
  const auto make = [&] { return real<create_cq>(context, size, owner, channel, vector); };
  if (device == nullptr) return make();
  if (size > device->limits.max_cqe) return refuse(EINVAL);
  const std::scoped_lock lock(device->mutex);
  ibv_cq* const queue = device->events->with_real(make);
  if (queue != nullptr) device->completion_queues[queue].real = queue;
  return queue;
}

int resize_cq(ibv_cq* queue, int size) {
  if (const int error = injected_error("ibv_resize_cq", queue->context)) return error;
  Device* const device = device_of(queue->context);
  if (device == nullptr) return real<resize_cq>(queue, size);
  if (device->machine.no_resize) return errno = EOPNOTSUPP;
  if (size > device->limits.max_cqe) return errno = EINVAL;
  const std::scoped_lock lock(device->mutex);
  const int error = real<resize_cq>(queue, size);
  if (error == 0) count(totals.resizes);
  return error;
}

int destroy_cq(ibv_cq* queue) {
  if (Device* const device = device_of(queue->context)) {
    require_events_acknowledged(queue, "completion queue");
    const std::scoped_lock lock(device->mutex);
    const CompletionQueue& state = known(device->completion_queues, queue, "completion queue");
    require(state.unacknowledged == 0,
            "a completion queue is destroyed with a completion event that was never acknowledged");
    for (const auto& [number, pair] : device->queue_pairs) {
      require(pair.real->send_cq != queue && pair.real->recv_cq != queue,
              "a completion queue is destroyed before its queue pairs");
    }
    for (const auto& [shared, receives] : device->shared_queues) {
      if (receives->completions == &state) receives->completions = nullptr;
    }
    device->events->forget(queue);
    device->completion_queues.erase(queue);
  }
  return real<destroy_cq>(queue);
}

void retire(const std::shared_ptr<WorkQueue>& queue) {
  queue->destroyed = true;
  if (queue->completions == nullptr) return;
  queue->completions->owed -= queue->outstanding;
  queue->completions->retired.push_back(queue);
}

ibv_srq* create_srq(ibv_pd* domain, ibv_srq_init_attr* wanted) {
  if (injected_error("ibv_create_srq", domain->context) != 0) return nullptr;
  Device* const device = device_of(domain->context);
  if (device == nullptr) return real<create_srq>(domain, wanted);
  if (device->machine.no_shared_queues) return refuse(EOPNOTSUPP);
  const ibv_srq_attr asked = wanted->attr;
  const std::scoped_lock lock(device->mutex);
  ibv_srq* const shared =
      device->events->with_real([&] { return real<create_srq>(domain, wanted); });
  if (shared == nullptr) return nullptr;
  wanted->attr = asked;  // An adapter need not round up.
  device->shared_queues[shared] =
      std::make_shared<WorkQueue>(Work::receive, asked.max_wr, asked.max_sge, domain);
  return shared;
}

int destroy_srq(ibv_srq* shared) {
  if (Device* const device = device_of(shared->context)) {
    require_events_acknowledged(shared, "shared receive queue");
    const std::scoped_lock lock(device->mutex);
    for (const auto& [number, pair] : device->queue_pairs) {
      require(pair.real->srq != shared,
              "a shared receive queue is destroyed before its queue pairs");
    }
    retire(known(device->shared_queues, shared, "shared receive queue"));
    device->events->forget(shared);
    device->shared_queues.erase(shared);
  }
  return real<destroy_srq>(shared);
}

void note_queue_pair(Device& device, ibv_qp& made, const ibv_qp_init_attr& asked) {
  const auto completions = [&](ibv_cq* queue) {
    return &known(device.completion_queues, queue, "completion queue");
  };
  QueuePair& pair = device.queue_pairs[made.qp_num];
  pair.real = &made;
  pair.max_inline = asked.cap.max_inline_data;
  pair.signals_all = asked.sq_sig_all != 0;
  pair.sends = std::make_shared<WorkQueue>(Work::send, asked.cap.max_send_wr,
                                           asked.cap.max_send_sge, made.pd);
  pair.sends->completions = completions(asked.send_cq);
  if (asked.srq == nullptr) {
    pair.receives = std::make_shared<WorkQueue>(Work::receive, asked.cap.max_recv_wr,
                                                asked.cap.max_recv_sge, made.pd);
    pair.receives->completions = completions(asked.recv_cq);
    return;
  }
  WorkQueue& shared = *known(device.shared_queues, asked.srq, "shared receive queue");
  if (shared.completions == nullptr) {
    shared.completions = completions(asked.recv_cq);
    shared.completions->owed += shared.outstanding;
  }
  require(shared.completions->real == asked.recv_cq,
          "this layer cannot follow a shared receive queue into two completion queues");
}

ibv_qp* create_qp(ibv_pd* domain, ibv_qp_init_attr* wanted) {
  if (injected_error("ibv_create_qp", domain->context) != 0) return nullptr;
  Device* const device = device_of(domain->context);
  if (device == nullptr) return real<create_qp>(domain, wanted);
  const Machine& machine = device->machine;
  if (machine.no_reliable_connections) return refuse(EOPNOTSUPP);
  if (machine.max_inline && wanted->cap.max_inline_data > *machine.max_inline) {
    return refuse(EINVAL);
  }
  const ibv_qp_cap asked = wanted->cap;
  const std::scoped_lock lock(device->mutex);
  ibv_qp* const made = device->events->with_real([&] { return real<create_qp>(domain, wanted); });
  if (made == nullptr) return nullptr;
  wanted->cap = asked;  // An adapter need not round up.
  count(totals.queue_pairs);
  note_queue_pair(*device, *made, *wanted);
  return made;
}

int modify_qp(ibv_qp* changed, ibv_qp_attr* wanted, int mask) {
  const auto sets = [mask](int field) { return (mask & field) != 0; };
  if (!sets(IBV_QP_STATE) || wanted->qp_state != IBV_QPS_ERR) {
    if (const int error = injected_error("ibv_modify_qp", changed->context)) return error;
  }
  Device* const device = device_of(changed->context);
  if (device == nullptr) return real<modify_qp>(changed, wanted, mask);
  const ibv_device_attr& limits = device->limits;
  require(!sets(IBV_QP_MAX_QP_RD_ATOMIC) || wanted->max_rd_atomic <= limits.max_qp_init_rd_atom,
          "an initiator's read depth of ", +wanted->max_rd_atomic, " is over the device's");
  require(!sets(IBV_QP_MAX_DEST_RD_ATOMIC) || wanted->max_dest_rd_atomic <= limits.max_qp_rd_atom,
          "a responder's read depth of ", +wanted->max_dest_rd_atomic, " is over the device's");

  ibv_qp_attr given = *wanted;
  const std::scoped_lock lock(device->mutex);
  QueuePair& pair = known(device->queue_pairs, changed->qp_num, "queue pair");
  // Retries would hide a missing credit. A pair with one receive is for reads and writes, and keeps
  // them: Soft-RoCE also answers "not ready" when it drops a read's data.
  if (!pair.receives || pair.receives->tickets.size() > 1) given.rnr_retry = 0;
  if (const int error = real<modify_qp>(changed, &given, mask)) return error;
  if (sets(IBV_QP_STATE)) pair.state = given.qp_state;
  if (sets(IBV_QP_MAX_QP_RD_ATOMIC)) pair.read_depth = given.max_rd_atomic;
  return 0;
}

int destroy_qp(ibv_qp* doomed) {
  Device* const device = device_of(doomed->context);
  if (device == nullptr) return real<destroy_qp>(doomed);
  require_events_acknowledged(doomed, "queue pair");
  // Held throughout, so that no poll frees the tickets while completions can still come.
  const std::scoped_lock lock(device->mutex);
  const QueuePair& pair = known(device->queue_pairs, doomed->qp_num, "queue pair");
  retire(pair.sends);
  if (pair.receives) retire(pair.receives);
  device->events->forget(doomed);
  device->queue_pairs.erase(doomed->qp_num);
  return real<destroy_qp>(doomed);
}

}  // namespace

void break_queue_pair(QueuePair& pair) {
  ibv_qp_attr error{};
  error.qp_state = IBV_QPS_ERR;
  real<modify_qp>(pair.real, &error, int{IBV_QP_STATE});
  pair.flushing = true;
}

std::span<const Hook> queue_hooks() {
  static constexpr std::array hooks{hook<create_comp_channel>("ibv_create_comp_channel"),
                                    hook<destroy_comp_channel>("ibv_destroy_comp_channel"),
                                    hook<create_cq>("ibv_create_cq"),
                                    hook<resize_cq>("ibv_resize_cq"),
                                    hook<destroy_cq>("ibv_destroy_cq"),
                                    hook<create_srq>("ibv_create_srq"),
                                    hook<destroy_srq>("ibv_destroy_srq"),
                                    hook<create_qp>("ibv_create_qp"),
                                    hook<modify_qp>("ibv_modify_qp"),
                                    hook<destroy_qp>("ibv_destroy_qp")};
  return hooks;
}

}  // namespace headway::test::strict
