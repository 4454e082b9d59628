// A link's life, and what it sends. link_input.cpp has what it receives.
#include "transport/queue_pair/link.hpp"

#include "base/failure.hpp"
#include "transport/queue_pair/hub.hpp"

namespace headway::transport::queue_pair {
namespace {

// The window, and one for service messages.
constexpr std::uint32_t least_receives = Credits::least_window + 1;

Error peer_gone() noexcept {
  return base::safe_failure(Errc::peer_lost, "its process ended, or dropped the connection");
}

}  // namespace

QueuePairLink::QueuePairLink(Hub& hub) : hub_(hub), outbox_(hub.surroundings().buffers, credits_) {}

QueuePairLink::~QueuePairLink() { shut(); }

const base::Log& QueuePairLink::log() const noexcept { return hub_.surroundings().log; }

Card QueuePairLink::card(Card::Purpose purpose) const noexcept {
  const memory::Pin* const proof = domain_->proof();
  return {cookie_, purpose, proof != nullptr ? proof->remote() : memory::Place{}};
}

void QueuePairLink::attach(Domain& domain, Connector& connector) {
  detach();
  const std::size_t deepest = domain.limits().queue_depth;
  const Shape shape{
      .sends = static_cast<std::uint32_t>(std::min<std::size_t>(deepest, Outbox::deepest)),
      .receives = Credits::widest_window + 1};
  try {
    endpoint_ = domain.admit(connector, shape, least_receives, *this);
    domain_ = &domain;
    domain.add(*this);
    outbox_.open(domain, *endpoint_, shape.sends);
    credits_ = {};
    may_send_ = dialer() != nullptr;
    endpoint_->pair().connect(card(Card::Purpose::messages));
  } catch (...) {
    detach();
    throw;
  }
}

void QueuePairLink::detach() noexcept {
  if (domain_ == nullptr) return;
  base::IntrusiveList<Member, Member>::exclude(*this);
  lanes_.close();
  endpoint_.reset();
  outbox_.close();
  domain_ = nullptr;
  may_send_ = false;
  hub_.note_backlog(*this, false);
}

void QueuePairLink::accept(Domain& domain, Connector& connector, const Card& card) {
  const bool for_messages = card.purpose == Card::Purpose::messages;
  if (failure_ || for_messages != (sink_ == nullptr) || (!for_messages && &domain != domain_)) {
    throw Error(Errc::protocol_violation, "the connection request is out of turn");
  }
  for_messages ? attach(domain, connector) : lanes_.accept(connector, card);
}

// The peer has no credit before this, so no frame comes without a sink.
void QueuePairLink::start(FrameSink& sink) {
  if (domain_ == nullptr) throw Error(Errc::peer_lost, "the connection broke as it was made");
  // On iWARP the socket's end could overtake messages that the peer takes for delivered. The
  // connection's own end cannot.
  if (!domain_->limits().streams) {
    channel_watch_.emplace(hub_.surroundings().context, "rdma peers", channel_.native(), [this] {
      std::array<std::byte, 1> stray{};
      const os::Moved moved = channel_.read(stray);
      moved.ended || moved.bytes > 0 ? give_up() : channel_watch_->arm();
    });
    channel_watch_->arm();
  }
  sink_ = &sink;
  offers_direct_ = domain_->limits().accesses;
  lanes_.open(*domain_, hub_.surroundings().settings.zero_copy_size);
  credits_.widen(Credits::least_window);
  push();
}

bool QueuePairLink::send(Kind kind, std::uint64_t word, base::Bytes body) noexcept {
  return send(kind, word, {&body, 1}, body.size());
}

bool QueuePairLink::send(Kind kind, std::uint64_t word, std::span<const base::Bytes> pieces,
                         std::size_t size) noexcept {
  if (failure_ || outbox_.is_full()) return false;
  const FrameHeader frame{kind, word, size};
  if (hub_.polling() || !outbox_.try_post(frame, pieces)) enqueue(frame, pieces);
  return !failure_;
}

void QueuePairLink::tell(Notice notice, std::uint64_t amount) noexcept {
  if (failure_) return;
  enqueue({notice_kind, static_cast<std::uint64_t>(notice) | amount << notice_bits, 0}, {});
}

void QueuePairLink::enqueue(const FrameHeader& frame,
                            std::span<const base::Bytes> pieces) noexcept {
  try {
    outbox_.add(frame, pieces);
    push();
  } catch (const std::bad_alloc&) {
    on_broken(base::current_failure());
  }
}

// What a poll gives rise to leaves at its end: together, and after its receives are posted again.
void QueuePairLink::push() noexcept { hub_.polling() ? hub_.cork(*this) : push_now(); }

void QueuePairLink::push_now() noexcept {
  if (failure_) return;
  if (may_send_) outbox_.push();
  hub_.note_backlog(*this, !failure_ && outbox_.has_waiting());
  if (room_requested_ && has_room()) hub_.make_due(*this);
}

void QueuePairLink::on_reserve() noexcept { hub_.make_due(*this); }

void QueuePairLink::on_finished(std::uint32_t mark) noexcept {
  outbox_.on_finished(mark);
  awaits_results_ = false;
  push();
}

bool QueuePairLink::has_room() const noexcept {
  return !failure_ && outbox_.has_much_room() && !awaits_results_;
}

void QueuePairLink::request_room() noexcept {
  room_requested_ = true;
  if (has_room()) hub_.make_due(*this);
}

void QueuePairLink::request_turn() noexcept {
  turn_requested_ = true;
  if (!failure_) hub_.make_due(*this);
}

void QueuePairLink::attend() noexcept {
  if (sink_ == nullptr) return;
  if (failure_) {
    if (domain_ == nullptr) on_drained();
    return;
  }
  push();
  const bool room = has_room() && std::exchange(room_requested_, false);
  if (std::exchange(turn_requested_, false) || room) sink_->on_room();
}

bool QueuePairLink::flush() noexcept {
  if (failure_) return false;
  if (outbox_.is_delivered()) return true;
  if (!outbox_.insist_on_results()) tell(Notice::nothing);
  awaits_results_ = true;
  return false;
}

void QueuePairLink::on_connected(const Card& /*peer*/) noexcept { on_attempt(std::nullopt); }

void QueuePairLink::give_up() noexcept { on_broken(peer_gone()); }

// This may come in the middle of sending, so the outbox is left as it is.
void QueuePairLink::on_broken(const Error& cause) noexcept {
  if (failure_) return;
  if (sink_ == nullptr) {
    detach();
    return on_attempt(cause);
  }
  failure_ = cause;
  lanes_.close();
  hub_.note_backlog(*this, false);
  endpoint_->drain();
}

void QueuePairLink::on_domain_lost(const Error& cause) noexcept {
  on_broken(cause);
  detach();
  if (sink_ != nullptr) hub_.make_due(*this);
}

void QueuePairLink::on_drained() noexcept { end(*failure_); }

void QueuePairLink::end(const Error& cause) noexcept {
  FrameSink* const sink = sink_;
  shut();
  if (sink != nullptr) sink->on_end(cause);
}

void QueuePairLink::shut() noexcept {
  if (!failure_) failure_ = base::safe_failure(Errc::closed, "the link was shut");
  sink_ = nullptr;
  detach();
  hub_.leave(*this);
  long_body_ = {};
  channel_watch_.reset();
  if (channel_) channel_.shut_down();
}

}  // namespace headway::transport::queue_pair
