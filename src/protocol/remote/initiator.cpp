// The queue of accesses: their order, fences, flushes and ends.
#include "protocol/remote/initiator.hpp"

#include "base/failure.hpp"
#include "os/fence.hpp"
#include "protocol/census.hpp"
#include "protocol/outbound.hpp"

namespace headway::protocol {

void Initiator::open(transport::Link& link) noexcept {
  link_ = &link;
  slots_ = link.slots();
  shares_memory_ = link.shares_memory();
  advance();
}

void Initiator::refuse(std::error_code reason) noexcept {
  if (!refusal_) refusal_ = reason;
  deselect();
}

void Initiator::end(std::error_code cause) noexcept {
  link_ = nullptr;
  refusal_ = cause;
  deselect();
  unanswered_ = {};
  mapped_.clear();
  exposed_.clear();
  for (OperationQueue* const queue : {&issued_, &carried_, &flushes_, &queued_}) {
    operations_.finish_all(*queue, cause);
  }
}

void Initiator::start(Operation& operation) {
  if (refusal_) return operations_.finish(operation, refusal_);
  operation.remote().round = unobserved_.round();
  if (operation.purpose == Operation::Purpose::flush) {
    unobserved_.end_round();
  } else {
    ++accesses_;
    volume_ = std::max(unfinished_bytes_ == 0 ? 0 : volume_,
                       unfinished_bytes_ + operation.completion.size);
    unfinished_bytes_ += operation.completion.size;
  }
  operation.remote().epoch = epoch_;
  const bool first = queued_.empty();
  if (first && try_send_at_once(operation)) return;
  queued_.push_back(operation, Operation::Stage::access_queued);
  // A large one stays for a poll: posting should be quick.
  if (first) advance(operation.completion.size <= largest_at_once ? largest_at_once : 0);
  if (!queued_.empty()) deselect();
}

void Initiator::fence() noexcept {
  ++epoch_;
  raise_barriers_if_idle();
}

bool Initiator::try_flush() const noexcept {
  if (refusal_ || !unobserved_.empty() || !queued_.empty() || awaits_answers() ||
      carrier_.has_accesses()) {
    return false;
  }
  os::full_fence();  // Direct stores are then visible to all.
  return true;
}

// The peer carries out requests in turn, but for gets, whose data may have to wait for room.
void Initiator::raise_barriers() noexcept {
  os::full_fence();  // Between direct stores and the loads after them.
  issuing_epoch_ = queued_.empty() ? epoch_ : queued_.first()->remote().epoch;
  direct_barrier_ = requests_;
  frame_barrier_ = last_get_;
  if (answers_ < direct_barrier_) deselect();
}

void Initiator::raise_barriers_if_idle() noexcept {
  if (queued_.empty() && issuing_epoch_ != epoch_ && !carrier_.has_accesses()) raise_barriers();
}

void Initiator::advance(std::size_t allowance) noexcept {
  if (link_ == nullptr) return;
  if (owes_abort_) [[unlikely]] {
    if (!link_->send(wire::put_abort, 0, base::Bytes{})) return link_->request_room();
    owes_abort_ = false;
  }
  Step step = Step::issued;
  while (step == Step::issued && !queued_.empty()) {
    try {
      step = issue(*queued_.first(), allowance);
    } catch (const std::bad_alloc&) {
      cancel(*queued_.first(), base::current_code());
      return link_->request_turn();
    }
  }
  waits_for_peer_ = step == Step::waits_for_peer;
  if (step == Step::no_room) link_->request_room();
  if (step == Step::out_of_allowance) link_->request_turn();
}

// For the first in the queue.
Initiator::Step Initiator::issue(Operation& operation, std::size_t& allowance) {
  const bool fenced = operation.remote().epoch != issuing_epoch_;
  const bool flushes = operation.purpose == Operation::Purpose::flush;
  // What is carried may have to be done again, so nothing that must follow it goes before its end.
  if ((fenced || flushes) && carrier_.has_accesses()) return Step::waits_for_peer;
  if (fenced) raise_barriers();
  if (flushes) {
    os::full_fence();  // As in `try_flush`.
    leave_queue(operation);
    operation.transfer = requests_;
    flushes_.push_back(operation, Operation::Stage::watching);
    finish_flushes();
    return Step::issued;
  }
  if (head_.route < Head::Route::direct) {
    if (const Step step = choose_route(operation); step != Step::issued) return step;
  }
  if (head_.route == Head::Route::carried) return issue_to_carrier(operation);
  return head_.route == Head::Route::direct ? issue_directly(operation, allowance)
                                            : issue_by_frames(operation, allowance);
}

// The first access to a region that may be mapped or exposed asks for that, and waits. The answer
// follows all earlier ones, so a direct access never overtakes a request for the same region.
Initiator::Step Initiator::choose_route(Operation& operation) {
  const Remote& remote = operation.remote();
  if ((shares_memory_ && remote.may_be_mapped) || is_for_carrier(operation)) {
    if (asked_for_) return Step::waits_for_peer;
    if (mapped_.find(remote.name) != nullptr) {
      head_.route = Head::Route::direct;
      return Step::issued;
    }
    if (const auto found = exposed_.find(remote.name); found != exposed_.end()) {
      if (try_carry(operation, found->second)) return Step::issued;
    } else if (head_.route != Head::Route::asked && !mapped_.cannot_map(remote.name)) {
      return ask_for(remote.name);
    }
  }
  if (remote.notifies && carried_notifications_ > 0) return Step::waits_for_peer;
  head_.route = Head::Route::frames;
  operation.transfer = requests_;
  return Step::issued;
}

Initiator::Step Initiator::ask_for(RegionKey name) {
  if (weight_ >= wire::request_window) return Step::waits_for_peer;
  unanswered_.make_room(1);
  if (!link_->send(wire::map, name, base::Bytes{})) return Step::no_room;
  note_request({.kind = wire::map});
  asked_for_ = name;
  head_.route = Head::Route::asked;
  return Step::waits_for_peer;
}

// For the first in the queue.
void Initiator::leave_queue(Operation& operation) noexcept {
  OperationQueue::erase(operation);
  head_ = {};
  raise_barriers_if_idle();
}

void Initiator::cancel(Operation& operation, std::error_code reason) noexcept {
  if (carrier_.has_accesses()) carrier_.disown(operation);
  if (operation.stage == Operation::Stage::access_carried) {
    leave_carried(operation);
  } else if (operation.stage == Operation::Stage::accessing) {
    disown_requests(operation);
    OperationQueue::erase(operation);
    if (operation.remote().notifies) --late_notifications_;
  } else if (&operation == queued_.first()) {
    if (head_.route == Head::Route::frames) disown_requests(operation);
    owes_abort_ |= head_.data_left > 0;
    leave_queue(operation);
  } else {
    OperationQueue::erase(operation);
  }
  retire(operation, reason);
  // What it held up may be able to go now, and a close to finish.
  if (link_ != nullptr && (!queued_.empty() || owes_abort_ || refusal_)) link_->request_turn();
}

// For one that is in no queue.
void Initiator::retire(Operation& operation, std::error_code result) noexcept {
  unfinished_bytes_ -= operation.completion.size;
  if (!result && operation.remote().notifies) return hand_on_notification(operation);
  if (result && operation.is_access() && operation.is_unobserved())
    unobserved_.note(operation.remote().round, result);
  operations_.finish(operation, result);
}

// Its data is in place, so what is left of it is an empty message.
void Initiator::hand_on_notification(Operation& put) noexcept {
  put.purpose = Operation::Purpose::notification;
  put.bytes_left = std::exchange(put.completion.size, 0);
  outbound_.send_notification(put);
}

void Initiator::finish_flushes() noexcept {
  while (!flushes_.empty() && flushes_.first()->transfer <= answers_) {
    Operation& flush = *flushes_.pop_front();
    operations_.finish(flush, unobserved_.take_until(flush.remote().round));
  }
}

void Initiator::describe(PeerStatistics& statistics, base::Time now) {
  statistics.accesses = accesses_;
  statistics.unfinished_accesses =
      queued_.count() + issued_.count() + carried_.count() + flushes_.count();
  statistics.mapped_regions = mapped_.size();
  consider_all(statistics.oldest, issued_, "the peer to carry it out", now);
  consider_all(statistics.oldest, carried_, "the adapter to carry it out", now);
  consider_all(statistics.oldest, flushes_, "the peer to carry out earlier accesses", now);
  consider_all(statistics.oldest, queued_,
               link_ == nullptr                     ? "the handshake to end"
               : asked_for_                         ? "the peer to say how to map a region"
               : waits_for_peer_                    ? "the peer to carry out earlier accesses"
               : head_.route == Head::Route::direct ? "a poll to copy its data"
                                                    : "room on the link, which the peer must read",
               now);
}

}  // namespace headway::protocol
