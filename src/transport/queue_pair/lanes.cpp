#include "transport/queue_pair/lanes.hpp"

#include "base/failure.hpp"
#include "transport/queue_pair/link.hpp"

namespace headway::transport::queue_pair {
namespace {

constexpr std::size_t deepest_lane = 128;
constexpr std::size_t largest_write = 8 * base::mebibyte;
// A read's answer comes in one burst, which nothing paces. One that overflows a queue on the way
// does so again at each retry.
constexpr std::size_t largest_read = 256 * base::kibibyte;
// From this size up an access has its own result, so that its memory is soon free.
constexpr std::size_t reported_size = 64 * base::kibibyte;
// After a lane could not be made. Accesses go by frames meanwhile.
constexpr base::Duration pause_in_opening = std::chrono::seconds(5);

// Below the count in a mark: this result proves nothing, and one for the same count will follow.
constexpr std::uint32_t unproved = 1;

constexpr Shape served_shape{.sends = 1, .serves_accesses = true};

}  // namespace

void Lanes::open(Domain& domain, std::size_t zero_copy_size) noexcept {
  const Adapter::Limits& adapter = domain.limits();
  domain_ = &domain;
  limits_ = {.largest_write = std::min(adapter.largest_message, largest_write),
             .largest_read = std::min(adapter.largest_message, largest_read),
             .largest_inline = adapter.largest_inline,
             .zero_copy_size = zero_copy_size,
             .streams = adapter.streams};
  most_accesses_ = own_shape().sends / (adapter.streams ? 2 : 1);
}

void Lanes::close() noexcept {
  own_.endpoint.reset();
  served_.endpoint.reset();
  domain_ = nullptr;
  state_ = State::closing;
  chain_length_ = 0;
}

Shape Lanes::own_shape() const noexcept {
  return {
      .sends = static_cast<std::uint32_t>(std::min(domain_->limits().queue_depth, deepest_lane)),
      .serves_accesses = limits_.streams};  // The dialer's first proof.
}

memory::Device* Lanes::device() noexcept {
  return domain_ != nullptr ? &domain_->adapter() : nullptr;
}

Direct::Room Lanes::room() noexcept {
  if (state_ == State::absent && base::Clock::now() >= open_again_) begin_opening();
  if (state_ == State::absent) return Room::none;
  return state_ == State::open && posted_ - finished_ < most_accesses_ ? Room::yes : Room::later;
}

void Lanes::connect(Endpoint::Handle& endpoint, Connector& connector, const Shape& shape,
                    Endpoint::User& user, Card::Purpose purpose) {
  endpoint.reset();
  Endpoint::Handle made = domain_->admit(connector, shape, 0, user);
  made->pair().connect(link_.card(purpose));
  endpoint = std::move(made);
}

void Lanes::begin_opening() noexcept {
  state_ = State::opening;
  Connector* const dialer = link_.dialer();
  if (dialer == nullptr) return link_.tell(Notice::open_lane);
  try {
    connect(own_.endpoint, *dialer, own_shape(), own_, Card::Purpose::dialers_lane);
  } catch (...) {
    own_.on_broken(base::current_failure());
  }
}

void Lanes::end_opening(bool opened) noexcept {
  state_ = opened ? State::open : State::absent;
  posted_ = finished_ = 0;
  if (!opened) {
    own_.endpoint.reset();
    open_again_ = base::Clock::now() + pause_in_opening;
  }
  link_.request_turn();
}

void Lanes::accept(Connector& connector, const Card& card) {
  if (domain_ == nullptr || !domain_->limits().accesses) {
    throw Error(Errc::no_transport, "it offers no reads and writes");
  }
  if (card.purpose == Card::Purpose::dialers_lane) {
    return connect(served_.endpoint, connector, served_shape, served_, card.purpose);
  }
  if (card.purpose != Card::Purpose::listeners_lane || state_ != State::opening) {
    throw Error(Errc::protocol_violation, "it has asked for no such connection");
  }
  peers_proof_ = card.proof;
  connect(own_.endpoint, connector, own_shape(), own_, card.purpose);
}

void Lanes::post(const Access& access) noexcept {
  const bool needs_proof = limits_.streams && access.writes;
  chain_[chain_length_++] = {
      .kind = access.writes ? Work::Kind::write : Work::Kind::read,
      .signalled = needs_proof || access.size >= reported_size,
      .inlined = access.inlined,
      .size = static_cast<std::uint32_t>(access.size),
      .id = own_.endpoint->id(++posted_ << 1U | (needs_proof ? unproved : 0)),
      .own = access.own,
      .theirs = access.theirs};
  if (chain_length_ + 1 == chain_.size()) submit();
}

Work Lanes::proof_read(std::uint64_t id) const noexcept {
  const memory::Pin& proof = *domain_->proof();
  return {.kind = Work::Kind::read,
          .signalled = true,
          .inlined = false,
          .size = 1,
          .id = id,
          .own = proof.local(proof.bytes().data()),
          .theirs = peers_proof_};
}

void Lanes::submit() noexcept {
  if (chain_length_ == 0) return;
  Work& last = chain_[chain_length_ - 1];
  if (limits_.streams && last.kind == Work::Kind::write) {
    chain_[chain_length_++] = proof_read(own_.endpoint->id(posted_ << 1U));
  } else {
    last.signalled = true;
  }
  own_.endpoint->post(std::span(chain_).first(std::exchange(chain_length_, 0)));
}

void Lanes::abandon() noexcept {
  if (state_ != State::open && state_ != State::broken) return;
  own_.endpoint.reset();
  chain_length_ = 0;
  state_ = posted_ == finished_ ? State::absent : State::closing;
  if (state_ == State::closing) link_.tell(Notice::close_lane);
}

bool Lanes::on_notice(Notice notice) noexcept {
  if (domain_ == nullptr) return true;
  Connector* const dialer = link_.dialer();
  switch (notice) {
    case Notice::open_lane:
      if (dialer == nullptr || std::exchange(served_.asked_for, true)) return false;
      try {
        if (!domain_->limits().accesses) throw Error(Errc::no_transport, "no reads and writes");
        connect(served_.endpoint, *dialer, served_shape, served_, Card::Purpose::listeners_lane);
      } catch (...) {
        served_.on_broken(base::current_failure());
      }
      return true;
    case Notice::lane_open:
    case Notice::lane_refused:
      if (dialer != nullptr || state_ != State::opening) return false;
      end_opening(notice == Notice::lane_open && own_.endpoint != nullptr);
      return true;
    case Notice::close_lane:
      served_.endpoint.reset();
      link_.tell(Notice::lane_closed);
      return true;
    case Notice::lane_closed:
      if (state_ != State::closing) return false;
      state_ = State::absent;
      link_.sink().on_dropped();
      return true;
    default: return false;
  }
}

void Lanes::Own::on_connected(const Card& peer) noexcept {
  lanes.peers_proof_ = peer.proof;
  lanes.end_opening(true);
}

void Lanes::Own::on_broken(const Error& cause) noexcept {
  lanes.link_.log().write(LogLevel::debug, "a lane for reads and writes has gone: {}",
                          cause.what());
  if (lanes.state_ == State::open) {
    lanes.state_ = State::broken;
    return endpoint->drain();
  }
  endpoint.reset();
  if (lanes.link_.dialer() != nullptr) lanes.end_opening(false);  // A listener waits to be told.
}

void Lanes::Own::on_drained() noexcept {
  lanes.abandon();
  lanes.link_.request_turn();
}

void Lanes::Own::on_finished(std::uint32_t mark) noexcept {
  if ((mark & unproved) != 0) return;
  const std::uint32_t count = (mark - (lanes.finished_ << 1U)) >> 1U;
  lanes.finished_ += count;
  lanes.link_.sink().on_carried(count);
}

// On iWARP, the end that dialled must be the first to send.
void Lanes::Served::on_connected(const Card& peer) noexcept {
  if (!lanes.limits_.streams) return answer(Notice::lane_open);
  lanes.peers_proof_ = peer.proof;
  const Work first = lanes.proof_read(endpoint->id(0));
  endpoint->post({&first, 1});
}

void Lanes::Served::on_finished(std::uint32_t /*mark*/) noexcept { answer(Notice::lane_open); }

void Lanes::Served::on_broken(const Error& /*cause*/) noexcept {
  endpoint.reset();
  answer(Notice::lane_refused);
}

void Lanes::Served::answer(Notice notice) noexcept {
  if (std::exchange(asked_for, false)) lanes.link_.tell(notice);
}

}  // namespace headway::transport::queue_pair
