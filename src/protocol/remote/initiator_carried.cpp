// Puts and gets that the adapter carries out.
#include "protocol/remote/initiator.hpp"

namespace headway::protocol {
namespace {

// An access by a chosen key is tied to one region once a piece has finished, so the first is short.
// Before that the exposure may only have been stale, and it goes to whichever has the key by then.
constexpr std::size_t tying_size = 4 * base::kibibyte;

}  // namespace

// Words stay with the owner's CPU, which alone moves one in a single access. A small put's
// notification would come a round trip later than by frames, unless it has to wait anyway.
bool Initiator::is_for_carrier(const Operation& operation) const noexcept {
  const Remote& remote = operation.remote();
  const std::size_t size = operation.completion.size;
  return size > base::tiny && !remote.by_requests && carrier_.suits(operation) &&
         (!remote.notifies || size > wire::largest_eager || carried_notifications_ > 0);
}

// What the exposure would refuse is left to the owner, whose region may be another one by now.
bool Initiator::try_carry(Operation& operation,
                          const std::shared_ptr<const Exposure>& exposure) noexcept {
  const Remote& remote = operation.remote();
  if (exposure->bounds().check(operation.right_needed(), 0, remote.extent) != Errc{}) return false;
  head_.route = Head::Route::carried;
  head_.progress = {.own = operation.payload, .left = operation.completion.size};
  exposure_ = exposure;
  operation.remote().handle = exposure->handle();
  return true;
}

Initiator::Step Initiator::issue_to_carrier(Operation& operation) noexcept {
  Remote& remote = operation.remote();
  if (answers_ < direct_barrier_ || (remote.notifies && late_notifications_ > 0)) {
    return Step::waits_for_peer;
  }
  Carrier::Progress& progress = head_.progress;
  Carrier::Step step = Carrier::Step::posted;
  while (step == Carrier::Step::posted && progress.left > 0) {
    const std::size_t left = progress.left;
    const bool ties = head_.cursor.at_start() && remote.name != remote.handle;
    const wire::Part part =
        exposure_->front(PieceCursor(head_.cursor).take(operation, ties ? tying_size : left));
    step = carrier_.post(operation, progress, part.place, part.size);
    if (step == Carrier::Step::posted) head_.cursor.take(operation, left - progress.left);
    if (ties) carrier_.submit();
  }
  carrier_.submit();

  if (step == Carrier::Step::waits) return Step::waits_for_peer;
  if (step == Carrier::Step::unable) {
    remote.by_requests = true;
    head_ = {};
    return Step::issued;
  }
  leave_queue(operation);
  carried_.push_back(operation, Operation::Stage::access_carried);
  if (remote.notifies) ++carried_notifications_;
  return Step::issued;
}

void Initiator::leave_carried(Operation& operation) noexcept {
  OperationQueue::erase(operation);
  if (operation.remote().notifies) --carried_notifications_;
}

void Initiator::on_carried(Operation& operation) noexcept {
  leave_carried(operation);
  retire(operation, {});
}

// No fence or flush has passed them, so they may go back to the front of the queue. As requests,
// they get the owner's own verdict.
void Initiator::on_dropped() noexcept {
  Operation* const in_frames = head_.route == Head::Route::frames ? queued_.pop_front() : nullptr;
  if (in_frames == nullptr) {
    if (!head_.cursor.at_start()) queued_.first()->remote().by_requests = true;
    head_ = {};
  }
  while (Operation* const operation = carried_.last()) {
    leave_carried(*operation);
    operation->remote().by_requests = true;
    queued_.push_front(*operation, Operation::Stage::access_queued);
  }
  if (in_frames != nullptr) queued_.push_front(*in_frames, Operation::Stage::access_queued);
}

}  // namespace headway::protocol
