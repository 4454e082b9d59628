// Accesses that travel as requests, and their answers.
#include <array>

#include "protocol/gathered.hpp"
#include "protocol/outbound.hpp"
#include "protocol/remote/initiator.hpp"

namespace headway::protocol {
namespace {

// Enough to fill a fast network, and little enough that a cancelled get soon stops coming.
constexpr std::size_t most_bytes_awaited = 4 * wire::largest_request;

// Whether one frame asks for all of it, and carries any data.
bool is_whole_in_a_frame(const Operation& access) noexcept {
  return !access.remote().batched &&
         access.completion.size <= (access.purpose == Operation::Purpose::put
                                        ? wire::largest_eager
                                        : wire::largest_request);
}

}  // namespace

// The usual case of going through an empty queue: a word, with nothing in its way.
bool Initiator::try_send_at_once(Operation& operation) noexcept {
  const Remote& remote = operation.remote();
  if (link_ == nullptr || !operation.is_access() || operation.completion.size > base::tiny ||
      remote.batched || remote.notifies || (shares_memory_ && remote.may_be_mapped) ||
      owes_abort_ || issuing_epoch_ != epoch_ || answers_ < frame_barrier_ ||
      weight_ >= wire::request_window || !unanswered_.has_room() || !send_whole(operation)) {
    return false;
  }
  operation.transfer = requests_ - 1;
  issued_.push_back(operation, Operation::Stage::accessing);
  return true;
}

Initiator::Step Initiator::issue_by_frames(Operation& operation, std::size_t& allowance) {
  if (answers_ < frame_barrier_) return Step::waits_for_peer;
  const bool gets = operation.purpose == Operation::Purpose::get;
  const bool whole = is_whole_in_a_frame(operation);
  const std::size_t allowed = allowance;
  Step step = Step::issued;
  do {
    if (head_.data_left > 0) {
      const std::size_t sent =
          allowance == 0 ? 0
                         : send_part(*link_, wire::put_stream, operation.payload, head_.data_left);
      if (sent == 0) step = Step::no_room;
      allowance -= std::min(allowance, sent);
    } else if (weight_ + (whole ? 1 : wire::most_ranges) > wire::request_window ||
               (gets && bytes_awaited_ >= most_bytes_awaited)) {
      step = Step::waits_for_peer;
    } else if (allowance == 0 && (!gets || operation.remote().batched)) {
      step = Step::no_room;
    } else {
      unanswered_.make_room(1);
      if (!(whole ? send_whole(operation) : send_list(operation))) step = Step::no_room;
    }
  } while (step == Step::issued && !whole &&
           (head_.data_left > 0 || !head_.cursor.at_end(operation)));
  if (allowance != allowed) {
    link_->end_bulk();
    link_->expect_answer();
  }
  if (step != Step::issued) return step;
  if (whole && !gets) allowance -= std::min(allowance, operation.completion.size);
  await_answers(operation);
  return step;
}

bool Initiator::send_whole(Operation& operation) noexcept {
  const Remote& remote = operation.remote();
  const std::uint64_t size = operation.completion.size;
  const auto send = [&](wire::Kind kind, std::uint64_t first, base::Bytes rest) {
    if (!send_pair(*link_, slots_, kind, remote.name, base::bytes_of(first), rest)) return false;
    note_request({.operation = &operation,
                  .bytes_left = static_cast<std::uint32_t>(kind == wire::get ? size : 0),
                  .kind = kind});
    return true;
  };
  if (operation.purpose == Operation::Purpose::put) {
    return send(wire::put, remote.offset, operation.payload.front());
  }
  if (operation.purpose == Operation::Purpose::get) {
    return send(wire::get, remote.offset, base::bytes_of(size));
  }
  const std::array operands{remote.step.operand, remote.step.expected};
  return send(wire::atomic,
              remote.offset | std::uint64_t{remote.step.code} << wire::atomic_offset_bits,
              std::as_bytes(std::span(operands).first(remote.step.expected == 0 ? 1 : 2)));
}

// The next request of an operation that has several, or whose data follows apart.
bool Initiator::send_list(Operation& operation) noexcept {
  std::array<wire::Range, wire::most_ranges> ranges;
  PieceCursor cursor = head_.cursor;
  std::size_t count = 0;
  std::size_t size = 0;
  while (count < ranges.size() && size < wire::largest_request && !cursor.at_end(operation)) {
    ranges[count] = cursor.take(operation, wire::largest_request - size);
    size += ranges[count++].size;
  }
  const bool gets = operation.purpose == Operation::Purpose::get;
  const wire::Kind kind = gets ? wire::get : wire::put_list;
  const bool first = head_.cursor.at_start();
  if (!send_pair(*link_, nullptr,
                 first  ? kind
                 : gets ? wire::get_more
                        : wire::put_more,
                 operation.remote().name,
                 first && !gets ? base::bytes_of(operation.remote().extent) : base::Bytes{},
                 std::as_bytes(std::span(ranges).first(count)))) {
    return false;
  }
  head_.cursor = cursor;
  head_.data_left = gets ? 0 : size;
  note_request({.operation = &operation,
                .bytes_left = static_cast<std::uint32_t>(gets ? size : 0),
                .weight = static_cast<std::uint16_t>(gets ? count : 1),
                .kind = kind,
                .last = cursor.at_end(operation)});
  return true;
}

void Initiator::note_request(const Unanswered& request) noexcept {
  unanswered_.push_back(request);
  ++requests_;
  if (request.kind == wire::get) last_get_ = requests_;
  weight_ += request.weight;
  bytes_awaited_ += request.bytes_left;
  link_->expect_answer();
}

// All of it has been sent. A notification can follow at once if the peer need only look at the last
// request to know whether to deliver it, and it passes no other.
void Initiator::await_answers(Operation& operation) noexcept {
  leave_queue(operation);
  issued_.push_back(operation, Operation::Stage::accessing);
  if (!operation.remote().notifies) return;
  Completion& message = operation.completion;
  if (late_notifications_ == 0 && requests_ == operation.transfer + 1 &&
      outbound_.try_notify(message)) {
    operation.remote().notifies = false;
    message.immediate.reset();
  } else {
    ++late_notifications_;
  }
}

// Their answers will be dropped.
void Initiator::disown_requests(const Operation& operation) noexcept {
  for (std::size_t index = operation.transfer - std::min(operation.transfer, answers_);
       index < unanswered_.size() && unanswered_[index].operation == &operation; ++index) {
    unanswered_[index].operation = nullptr;
  }
}

// A put is answered only after all its data, or its abort.
bool Initiator::expects_answer() const noexcept {
  return unanswered_.size() > (head_.data_left > 0 || owes_abort_ ? 1U : 0U);
}

bool Initiator::on_done(std::uint64_t value) noexcept {
  if (!expects_answer()) return false;
  const Unanswered& request = unanswered_.front();
  if (request.kind == wire::map || request.bytes_left > sizeof value) return false;
  if (Operation* const operation = request.operation) {
    if (request.kind == wire::get) {
      operation->payload.fill_tiny(base::bytes_of(value).first(request.bytes_left));
    } else if (request.kind == wire::atomic) {
      memory::give_previous(operation->payload.front().data(), value, operation->remote().step);
    }
  }
  take_answer({});
  return true;
}

bool Initiator::on_refused(std::uint64_t reason) noexcept {
  if (!expects_answer() || unanswered_.front().kind == wire::map ||
      reason - 1 >= wire::refusals.size()) {
    return false;
  }
  take_answer(wire::refusals[reason - 1]);
  return true;
}

base::MutableBytes Initiator::landing() noexcept {
  if (unanswered_.empty() || unanswered_.front().operation == nullptr) return {};
  const base::MutableBytes front = unanswered_.front().operation->payload.front();
  return front.first(std::min<std::size_t>(front.size(), unanswered_.front().bytes_left));
}

bool Initiator::on_data(base::Bytes part) noexcept {
  if (unanswered_.empty()) return false;
  Unanswered& request = unanswered_.front();
  if (request.kind != wire::get || part.size() > request.bytes_left) return false;
  if (Operation* const operation = request.operation) {
    operation->payload.land(part, volume_);
  }
  request.bytes_left -= static_cast<std::uint32_t>(part.size());
  bytes_awaited_ -= part.size();
  if (request.bytes_left == 0) take_answer({});
  return true;
}

void Initiator::take_answer(std::error_code result) noexcept {
  const Unanswered request = unanswered_.front();
  unanswered_.pop_front();
  ++answers_;
  weight_ -= request.weight;
  bytes_awaited_ -= request.bytes_left;
  if (Operation* const operation = request.operation) {
    if (result) {
      cancel(*operation, result);
    } else if (request.last) {
      OperationQueue::erase(*operation);
      if (operation->remote().notifies) --late_notifications_;
      retire(*operation, {});
    }
  }
  finish_flushes();
  if (waits_for_peer_) advance();
  if (refusal_) link_->request_room();  // A close may be able to finish.
}

}  // namespace headway::protocol
