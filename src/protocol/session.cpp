#include "protocol/session.hpp"

#include "base/failure.hpp"
#include "protocol/shared_buffer.hpp"

namespace headway::protocol {

Session::Session(Peer peer, const Shared& shared, Observer& observer)
    : outbound_(*this, shared.operations),
      inbound_(*this, peer, shared, outbound_),
      matcher_(shared.matcher),
      initiator_(outbound_, shared.operations),
      responder_(shared.regions),
      active_sender_(shared, inbound_, outbound_),
      active_receiver_(shared, inbound_, outbound_, active_sender_),
      operations_(shared.operations),
      observer_(observer),
      end_timer_(shared.context, "close deadline", [this] { end(*cause_at_end_time_); }) {}

void Session::attach(std::unique_ptr<transport::Link> link) {
  link->start(*this);
  links_[opened_ ? 1 : 0] = std::move(link);
  if (std::exchange(opened_, true)) return;
  outbound_.open(*links_[0]);
  if (closing_) {
    outbound_.control(wire::closing, 0);
  } else {
    inbound_.budget().open();
  }
  responder_.open(*links_[0]);
  active_sender_.open(*links_[0]);
  initiator_.open(*links_[0]);
  operations_.finish_all(awaiting_opening_, {});
  continue_closing();
}

bool Session::on_slots(transport::SlotRun& run) noexcept {
  if (run.empty()) return true;
  if (run.size_if(wire::eager) <= transport::inline_capacity) return take_tiny_tagged(run);
  return run.size_if(wire::active) > transport::inline_capacity || take_tiny_active(run);
}

[[gnu::noinline]] bool Session::take_tiny_tagged(transport::SlotRun& run) noexcept {
  const transport::Slot* const first = run.next;
  inbound_.take_tiny_messages(run);
  return run.next == first || !matcher_.nothing_posted();
}

[[gnu::noinline, gnu::flatten]] bool Session::take_tiny_active(transport::SlotRun& run) noexcept {
  while (!run.empty()) {
    const std::size_t size = run.size_if(wire::active);
    if (size > transport::inline_capacity ||
        !active_receiver_.take_tiny(run.next->word, {run.next->body.data(), size}))
      break;
    run.pop();
    if (!wants_more(wire::active)) return false;
  }
  return true;
}

bool Session::on_frame(transport::Kind kind, std::uint64_t word, base::Bytes body) noexcept {
  try {
    if (!dispatch(kind, word, body)) {
      end(base::failure(Errc::protocol_violation,
                        "a corrupt frame: kind {} with {} bytes is unknown or out of place", kind,
                        body.size()));
    }
  } catch (const std::bad_alloc&) {
    end(base::current_failure());
  }
  return !cause_ && wants_more(kind);
}

// Looking for another frame may cost a cache miss, which should not come before the program's
// response to this one.
bool Session::wants_more(transport::Kind last) noexcept {
  switch (last) {
    case wire::eager:
    case wire::eager_immediate:
    case wire::notification: return !matcher_.nothing_posted();
    case wire::done: return initiator_.awaits_answers();
    case wire::reply: return active_sender_.awaits_answers();
    case wire::active: return !active_sender_.has_spoken();
    default: return true;
  }
}

// Returns false if the frame breaks the protocol.
bool Session::dispatch(transport::Kind kind, std::uint64_t word, base::Bytes body) {
  constexpr std::size_t word_size = sizeof(std::uint64_t);
  switch (kind) {
    case wire::eager: return inbound_.on_eager({word, body.size()}, body);
    case wire::eager_immediate:
      return body.size() >= word_size && inbound_.on_eager({word, body.size() - word_size,
                                                            base::load<std::uint64_t>(body.data())},
                                                           body.subspan(word_size));
    case wire::envelope:
      return body.size() == sizeof(wire::Envelope) &&
             inbound_.on_envelope(word, base::load<wire::Envelope>(body.data()));
    case wire::data:
      if (word == wire::put_stream) return responder_.on_data(body);
      return word == wire::get_stream ? initiator_.on_data(body) : inbound_.on_data(word, body);
    case wire::accept:
      return body.size() == word_size &&
             outbound_.on_accept(word, base::load<std::uint64_t>(body.data()));
    case wire::put_more:
    case wire::get_more: return responder_.on_request(static_cast<wire::Kind>(kind), word, body);
    case wire::active: return active_receiver_.on_message(word, body);
    case wire::active_envelope: return active_receiver_.on_envelope(word, body);
    default: break;
  }
  const auto known = static_cast<wire::Kind>(kind);
  if (kind >= wire::put && kind <= wire::notification) return dispatch_one_sided(known, word, body);
  if (kind >= wire::reply && kind <= wire::window)
    return active_sender_.on_answer(known, word, body);
  return body.empty() && dispatch_control(kind, word);
}

bool Session::dispatch_one_sided(wire::Kind kind, std::uint64_t word, base::Bytes body) {
  switch (kind) {
    case wire::done: return body.empty() && initiator_.on_done(word);
    case wire::refused: return body.empty() && initiator_.on_refused(word);
    case wire::mapping:
      return body.size() == sizeof(wire::Mapping) &&
             initiator_.on_mapping(word, base::load<wire::Mapping>(body.data()),
                                   *links_[links_[1] ? 1 : 0]);
    case wire::unmapped: initiator_.on_unmapped(word); return body.empty();
    case wire::notification: {
      Description message{word, 0};
      if (body.size() == sizeof(std::uint64_t)) {
        message.immediate = base::load<std::uint64_t>(body.data());
      } else if (!body.empty()) {
        return false;
      }
      return responder_.last_put_succeeded() ? inbound_.on_eager(message, {})
                                             : inbound_.on_void_notification();
    }
    default: return responder_.on_request(kind, word, body);
  }
}

bool Session::dispatch_control(transport::Kind kind, std::uint64_t word) {
  switch (kind) {
    case wire::withdraw: inbound_.on_withdraw(word); return true;
    case wire::decline: outbound_.on_decline(word); return true;
    case wire::credit:
    case wire::answer: return outbound_.on_credit(word, kind == wire::answer);
    case wire::ask: return inbound_.budget().on_ask(word);
    case wire::recall: outbound_.on_recall(); return true;
    case wire::surrender: return inbound_.budget().on_surrender(word);
    case wire::closing:
      heard_closing_ = true;
      outbound_.refuse_sends(Errc::peer_closed);
      outbound_.fail_unmatched(Errc::peer_closed);
      active_sender_.on_closing();
      initiator_.refuse(Errc::peer_closed);
      break;
    case wire::goodbye:
      if (!heard_closing_) return false;
      heard_goodbye_ = true;
      break;
    case wire::farewell:
      if (!said_goodbye_) return false;
      heard_farewell_ = true;
      break;
    default: return false;
  }
  continue_closing();
  return true;
}

base::MutableBytes Session::landing(std::uint64_t word) noexcept {
  if (word == wire::put_stream) return responder_.landing();
  return word == wire::get_stream ? initiator_.landing() : inbound_.landing(word);
}

// The parts take turns to go first, or one with much to send would keep the link from the others.
void Session::on_room() noexcept {
  constexpr unsigned parts = 4;
  const unsigned first = turns_++;
  for (unsigned part = 0; part < parts; ++part) {
    switch ((first + part) % parts) {
      case 0: outbound_.advance(); break;
      case 1: responder_.advance(); break;
      case 2: active_sender_.advance(); break;
      default: initiator_.advance();
    }
  }
  active_receiver_.repay();
  continue_closing();
}

void Session::note_closed(const memory::Region& region) noexcept {
  for (const RegionKey name : {region.handle(), region.key()}) {
    if (responder_.forget_grant(name)) outbound_.control(wire::unmapped, name);
  }
}

void Session::describe(PeerStatistics& statistics, base::Time now) {
  outbound_.describe(statistics, now);
  inbound_.describe(statistics, now);
  active_sender_.describe(statistics, now);
  active_receiver_.describe(statistics);
  initiator_.describe(statistics, now);
  responder_.describe(statistics);
}

void Session::close(base::Time deadline) noexcept {
  const bool first = !std::exchange(closing_, true);
  inbound_.stop_matching();
  if (cause_) return;
  outbound_.refuse_sends(Errc::closed);
  active_sender_.close();
  initiator_.refuse(Errc::closed);
  if (!opened_ && !has_started_work()) return end_closed();
  if (first) outbound_.control(wire::closing, 0);
  end_at(deadline, base::safe_failure(Errc::timed_out,
                                      "the close passed its deadline before every send was "
                                      "matched and the peer had confirmed their arrival"));
  continue_closing();
}

void Session::abort() noexcept {
  closing_ = true;
  end(base::safe_failure(Errc::cancelled, "the connection was aborted on this side"));
  inbound_.stop_matching();
}

void Session::continue_closing() noexcept {
  if ((!closing_ && !heard_goodbye_) || !opened_ || cause_ || has_started_work()) return;
  if (closing_ && !std::exchange(said_goodbye_, true)) outbound_.control(wire::goodbye, 0);
  if (heard_goodbye_ && !std::exchange(said_farewell_, true)) outbound_.control(wire::farewell, 0);
  if (!heard_farewell_) return;
  if (!outbound_.has_control() && links_[0]->flush()) return end_closed();
  links_[0]->request_room();
}

void Session::end_closed() noexcept {
  delivered_all_ = true;
  end(base::safe_failure(Errc::closed, "the connection was closed on this side"));
}

void Session::on_end(const Error& cause) noexcept {
  if (cause.code() != Errc::peer_lost || (!heard_goodbye_ && !heard_farewell_)) {
    return end(verdict_ ? *verdict_ : cause);
  }
  // A peer that closes stays for our farewell, which follows all that we sent.
  delivered_all_ = heard_farewell_ || outbound_.has_sent_farewell();
  if (closing_ && delivered_all_) return end_closed();
  end(base::safe_failure(Errc::peer_closed, "the peer closed the connection"));
}

void Session::give_up(const std::optional<Error>& cause) noexcept {
  verdict_ = cause;
  links_[0]->give_up();
}

void Session::end_soon(const Error& cause) noexcept { end_at(base::Time{}, cause); }

void Session::end_at(base::Time time, const Error& cause) noexcept {
  if (time >= end_time_) return;
  end_time_ = time;
  cause_at_end_time_ = cause;
  end_timer_.start(time);
}

void Session::end(const Error& cause) noexcept {
  if (cause_) return;
  cause_ = cause;
  end_timer_.cancel();
  for (const auto& link : links_) {
    if (link) link->shut();
  }
  // When a close runs out of time, that is the close's result; its operations were closed.
  const std::error_code code =
      closing_ && cause.code() == make_error_code(Errc::timed_out) ? Errc::closed : cause.code();
  outbound_.end(code);
  inbound_.end(code);
  active_sender_.end(code);
  initiator_.end(code);
  responder_.end();
  operations_.finish_all(awaiting_opening_, code);
  operations_.finish_all(awaiting_ending_, close_result());
  observer_.on_session_end();
}

std::error_code Session::close_result() const noexcept {
  return delivered_all_ || !cause_ ? std::error_code{} : cause_->code();
}

void Session::watch_opening(Operation& operation) noexcept {
  if (opened_) return operations_.finish(operation);
  if (cause_) return operations_.finish(operation, cause_->code());
  awaiting_opening_.push_back(operation, Operation::Stage::watching);
}

void Session::watch_ending(Operation& operation) noexcept {
  if (cause_) return operations_.finish(operation, close_result());
  awaiting_ending_.push_back(operation, Operation::Stage::watching);
}

void cancel(Operation& operation, std::error_code reason, const Shared& shared) noexcept {
  using enum Operation::Stage;
  switch (operation.stage) {
    case queued:
    case announced:
    case streaming: return operation.pattern.source->outbound().cancel(operation, reason);
    case posted:
    case draining:
      if (operation.purpose == Operation::Purpose::receive_many) {
        SharedBuffer::of(operation).cancel_portions(reason);
      }
      return shared.matcher.cancel(operation, reason);
    case landing: return operation.pattern.source->inbound().cancel(operation, reason);
    case active_queued:
    case unanswered: return operation.pattern.source->active_sender().cancel(operation, reason);
    case access_queued:
    case accessing: return operation.pattern.source->initiator().cancel(operation, reason);
    case watching:
      OperationQueue::erase(operation);
      return shared.operations.finish(operation, reason);
    case idle: return;
  }
}

}  // namespace headway::protocol
