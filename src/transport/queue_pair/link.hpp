#pragma once

#include <optional>

#include "engine/watch.hpp"
#include "transport/link.hpp"
#include "transport/queue_pair/lanes.hpp"
#include "transport/queue_pair/outbox.hpp"

namespace headway::transport::queue_pair {

class Hub;

// The lists that the hub keeps a link in.
struct Corked;
struct Due;
struct Backlogged;

// Frames on a queue pair. What derives from this finds the adapter and the peer.
class QueuePairLink : public Link,
                      public base::ListNode<Corked>,
                      public base::ListNode<Due>,
                      public base::ListNode<Backlogged>,
                      private Domain::Member,
                      private Endpoint::User {
 public:
  explicit QueuePairLink(Hub& hub);
  ~QueuePairLink() override;

  void start(FrameSink& sink) final;
  bool send(Kind kind, std::uint64_t word, base::Bytes body) noexcept final;
  bool send(Kind kind, std::uint64_t word, std::span<const base::Bytes> pieces,
            std::size_t size) noexcept final;
  [[nodiscard]] std::size_t largest_bulk() const noexcept final { return 64 * base::kibibyte; }
  [[nodiscard]] Direct* direct() noexcept final { return offers_direct_ ? &lanes_ : nullptr; }
  void request_room() noexcept final;
  void request_turn() noexcept final;
  void expect_answer() noexcept final {}
  bool flush() noexcept final;
  void give_up() noexcept final;
  void shut() noexcept final;

  // For the listener: takes a connection request that came with this link's cookie. Throws Error.
  void accept(Domain& domain, Connector& connector, const Card& card);

  // For its lanes. The first is null for the listener.
  [[nodiscard]] virtual Connector* dialer() noexcept = 0;
  [[nodiscard]] Card card(Card::Purpose purpose) const noexcept;
  [[nodiscard]] FrameSink& sink() const noexcept { return *sink_; }
  [[nodiscard]] const base::Log& log() const noexcept;
  // Sends in order with the frames, whether or not there is room.
  void tell(Notice notice, std::uint64_t amount = 0) noexcept;

 protected:
  [[nodiscard]] const Cookie& cookie() const noexcept { return cookie_; }
  void set_cookie(const Cookie& cookie) noexcept { cookie_ = cookie; }
  // The socket whose end means the peer's.
  void set_channel(os::Socket channel) noexcept { channel_ = std::move(channel); }
  // Makes the pair for messages, in place of any earlier attempt's, and connects it. Throws Error.
  void attach(Domain& domain, Connector& connector);
  // How an attempt has ended, before `start`.
  virtual void on_attempt(const std::optional<Error>& failure) noexcept = 0;

 private:
  friend class Hub;

  void on_domain_lost(const Error& cause) noexcept override;
  void on_reserve() noexcept override;
  void on_connected(const Card& peer) noexcept override;
  void on_broken(const Error& cause) noexcept override;
  void on_finished(std::uint32_t mark) noexcept override;
  void on_message(base::Bytes message) noexcept override;
  void on_drained() noexcept override;
  void on_shortage() noexcept override;

  void detach() noexcept;
  void enqueue(const FrameHeader& frame, std::span<const base::Bytes> pieces) noexcept;
  void push() noexcept;
  void push_now() noexcept;
  [[nodiscard]] bool has_room() const noexcept;
  void attend() noexcept;

  [[nodiscard]] bool take_frames(base::Bytes rest);
  [[nodiscard]] bool deliver(const FrameHeader& frame, base::Bytes body) noexcept;
  [[nodiscard]] bool on_notice(Notice notice, std::uint64_t amount) noexcept;
  void end(const Error& cause) noexcept;

  Hub& hub_;
  FrameSink* sink_ = nullptr;     // Set from `start` until `shut`.
  std::optional<Error> failure_;  // It takes no more, and ends once what has come is delivered.
  Credits credits_;
  Outbox outbox_;
  Domain* domain_ = nullptr;
  Endpoint::Handle endpoint_;
  bool may_send_ = false;  // On iWARP, the end that dialled must be the first to.
  bool room_requested_ = false;
  bool turn_requested_ = false;
  bool awaits_results_ = false;  // For a flush, which nothing else would help.
  bool recalling_ = false;
  bool offers_direct_ = false;

  // A frame that runs on through several messages.
  FrameHeader long_frame_{};
  memory::Buffer long_body_;
  std::size_t long_arrived_ = 0;

  Lanes lanes_{*this};
  Cookie cookie_{};
  os::Socket channel_;
  std::optional<engine::Watch> channel_watch_;
};

}  // namespace headway::transport::queue_pair
