#pragma once

#include <array>

#include "transport/direct.hpp"
#include "transport/queue_pair/domain.hpp"

namespace headway::transport::queue_pair {

class QueuePairLink;

// One link's reads and writes. A revoked key breaks a queue pair, and destroying one is the only
// quick way to stop it, so they have pairs apart from the messages: a lane in each direction, made
// when it is first needed, and again after each loss.
class Lanes final : public Direct {
 public:
  explicit Lanes(QueuePairLink& link) noexcept : link_(link) {}

  void open(Domain& domain, std::size_t zero_copy_size) noexcept;
  void close() noexcept;

  [[nodiscard]] const Limits& limits() const noexcept override { return limits_; }
  [[nodiscard]] memory::Device* device() noexcept override;
  [[nodiscard]] Room room() noexcept override;
  void post(const Access& access) noexcept override;
  void submit() noexcept override;
  void abandon() noexcept override;

  // For the listener. Throws Error.
  void accept(Connector& connector, const Card& card);
  // Returns false if the peer broke the protocol.
  [[nodiscard]] bool on_notice(Notice notice) noexcept;

 private:
  enum class State : std::uint8_t {
    absent,
    opening,
    open,
    broken,   // Results that came before may have yet to be polled.
    closing,  // It has gone at this end, but what it sent may still land at the other.
  };

  // The lane for this side's accesses.
  struct Own final : Endpoint::User {
    explicit Own(Lanes& owner) noexcept : lanes(owner) {}
    void on_connected(const Card& peer) noexcept override;
    void on_broken(const Error& cause) noexcept override;
    void on_finished(std::uint32_t mark) noexcept override;
    void on_drained() noexcept override;

    Lanes& lanes;
    Endpoint::Handle endpoint;
  };
  // The one for the peer's.
  struct Served final : Endpoint::User {
    explicit Served(Lanes& owner) noexcept : lanes(owner) {}
    void on_connected(const Card& peer) noexcept override;
    void on_broken(const Error& cause) noexcept override;
    void on_finished(std::uint32_t mark) noexcept override;
    void answer(Notice notice) noexcept;

    Lanes& lanes;
    Endpoint::Handle endpoint;
    bool asked_for = false;  // The listener waits to hear whether it is open.
  };

  [[nodiscard]] Shape own_shape() const noexcept;
  [[nodiscard]] Work proof_read(std::uint64_t id) const noexcept;
  void begin_opening() noexcept;
  void end_opening(bool opened) noexcept;
  void connect(Endpoint::Handle& endpoint, Connector& connector, const Shape& shape,
               Endpoint::User& user, Card::Purpose purpose);

  QueuePairLink& link_;
  Domain* domain_ = nullptr;
  Limits limits_;
  Own own_{*this};
  Served served_{*this};
  State state_ = State::absent;
  base::Time open_again_;
  memory::Place peers_proof_;
  std::uint32_t most_accesses_ = 0;
  std::uint32_t posted_ = 0;  // These two count accesses.
  std::uint32_t finished_ = 0;
  std::array<Work, Work::longest_chain> chain_{};
  std::size_t chain_length_ = 0;
};

}  // namespace headway::transport::queue_pair
