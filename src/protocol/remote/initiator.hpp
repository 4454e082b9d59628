#pragma once

#include <headway/statistics.hpp>

#include <cstdint>
#include <system_error>

#include "base/fifo.hpp"
#include "protocol/carrier.hpp"
#include "protocol/gathered.hpp"
#include "protocol/operations.hpp"
#include "protocol/remote/exposure.hpp"
#include "protocol/remote/mapped_regions.hpp"
#include "protocol/remote/piece_cursor.hpp"
#include "protocol/remote/unobserved_failures.hpp"
#include "transport/link.hpp"

namespace headway::protocol {

class Outbound;

// One session's puts, gets and atomics, issued in order: straight to memory where the region is
// mapped, to the adapter where it is exposed, and otherwise as requests, which the peer answers in
// turn. initiator.cpp has the queue, and the files beside it the three ways out of it.
class Initiator {
 public:
  // Up to this much is copied in the call that starts it. The rest is left to polls.
  static constexpr std::size_t largest_at_once = 128 * base::kibibyte;

  Initiator(Outbound& outbound, Carrier& carrier, Operations& operations) noexcept
      : outbound_(outbound), carrier_(carrier), operations_(operations) {}

  void open(transport::Link& link) noexcept;
  // Later accesses fail with `reason`, unless they had one already.
  void refuse(std::error_code reason) noexcept;
  void end(std::error_code cause) noexcept;

  // For the usual accesses to a mapped region, which need no operation. `selected` gives the window
  // of the one that was last selected, or null if anything is unusual: `start` then finds out what.
  void select(RegionKey name) noexcept;
  [[nodiscard]] const memory::Window* selected(const RemoteRegion& region, Rights needed,
                                               std::uint64_t offset,
                                               std::size_t size) const noexcept {
    return detail::Access::handle(region) == selected_name_ &&
                   has(region.rights() & selected_.bounds.rights, needed) &&
                   selected_.bounds.contains(offset, size) && selected_.is_open()
               ? &selected_
               : nullptr;
  }
  void count_access() noexcept { ++accesses_; }

  // The operation's `remote` describes the access, and its completion has the size. Throws
  // bad_alloc.
  void start(Operation& operation);
  void fence() noexcept;
  // Returns whether a flush would succeed at once, which it then has.
  [[nodiscard]] bool try_flush() const noexcept;
  void cancel(Operation& operation, std::error_code reason) noexcept;
  // Keeps for `flush` the failure of an access that was detached after it had ended.
  void note_unobserved(std::error_code failure) noexcept {
    unobserved_.note(unobserved_.round(), failure);
  }

  // Does a bounded amount of what waits, and arranges to be called again for the rest.
  void advance() noexcept { advance(allowance_per_turn); }

  // These return false if the peer broke the protocol. `on_mapping` throws bad_alloc.
  [[nodiscard]] bool on_done(std::uint64_t value) noexcept;
  [[nodiscard]] bool on_refused(std::uint64_t reason) noexcept;
  [[nodiscard]] bool on_data(base::Bytes part) noexcept;
  [[nodiscard]] bool on_mapping(std::uint64_t verdict, const wire::Mapping& grant,
                                base::Bytes parts, transport::Link& from);
  void on_unmapped(RegionKey name) noexcept;
  // As `FrameSink` has them. `advance` must follow.
  void on_carried(Operation& operation) noexcept;
  void on_dropped() noexcept;
  [[nodiscard]] base::MutableBytes landing() noexcept;

  [[nodiscard]] bool awaits_answers() const noexcept { return !unanswered_.empty(); }
  [[nodiscard]] bool busy() const noexcept {
    return !queued_.empty() || !issued_.empty() || !carried_.empty() || !flushes_.empty();
  }
  void describe(PeerStatistics& statistics, base::Time now);

 private:
  enum class Step : std::uint8_t { issued, no_room, out_of_allowance, waits_for_peer };

  // A request that awaits its answer.
  struct Unanswered {
    Operation* operation = nullptr;  // Null if it has ended, or is only to map a region.
    std::uint32_t bytes_left = 0;    // Of a get.
    std::uint16_t weight = 1;        // In the window.
    wire::Kind kind{};
    bool last = true;  // Of its operation.
  };

  // How far the first operation in the queue has got.
  struct Head {
    enum class Route : std::uint8_t { undecided, asked, direct, carried, frames };

    Route route = Route::undecided;
    PieceCursor cursor;
    std::size_t data_left = 0;  // Of the `put_list` that was sent last.
    Carrier::Progress progress{};
  };

  void advance(std::size_t allowance) noexcept;
  Step issue(Operation& operation, std::size_t& allowance);
  Step choose_route(Operation& operation);
  Step ask_for(RegionKey name);
  void raise_barriers() noexcept;
  void raise_barriers_if_idle() noexcept;
  void leave_queue(Operation& operation) noexcept;
  void retire(Operation& operation, std::error_code result) noexcept;
  void hand_on_notification(Operation& put) noexcept;
  void finish_flushes() noexcept;
  void deselect() noexcept { selected_.bounds.rights = Rights::none; }

  Step issue_directly(Operation& operation, std::size_t& allowance) noexcept;
  void copy(Operation& operation, const memory::Window& window, std::size_t& allowance) noexcept;

  [[nodiscard]] bool is_for_carrier(const Operation& operation) const noexcept;
  bool try_carry(Operation& operation, const std::shared_ptr<const Exposure>& exposure) noexcept;
  Step issue_to_carrier(Operation& operation) noexcept;
  void leave_carried(Operation& operation) noexcept;

  Step issue_by_frames(Operation& operation, std::size_t& allowance);
  bool try_send_at_once(Operation& operation) noexcept;
  bool send_whole(Operation& operation) noexcept;
  bool send_list(Operation& operation) noexcept;
  void note_request(const Unanswered& request) noexcept;
  void await_answers(Operation& operation) noexcept;
  void disown_requests(const Operation& operation) noexcept;
  [[nodiscard]] bool expects_answer() const noexcept;
  void take_answer(std::error_code result) noexcept;

  RegionKey selected_name_ = 0;
  memory::Window selected_;  // Without rights unless an access may go straight to it.
  std::uint64_t accesses_ = 0;

  transport::Link* link_ = nullptr;
  transport::SlotWriter* slots_ = nullptr;
  bool shares_memory_ = false;
  std::error_code refusal_;

  OperationQueue queued_;
  Head head_;
  bool waits_for_peer_ = false;  // The head does, so each answer may let it go on.
  bool owes_abort_ = false;      // For a put that was cancelled in the middle of its data.
  OperationQueue issued_;
  OperationQueue carried_;
  OperationQueue flushes_;
  UnobservedFailures unobserved_;
  std::size_t unfinished_bytes_ = 0;
  std::size_t volume_ = 0;  // The most of those since there were none: what the cache must hold.
  std::size_t late_notifications_ = 0;     // Issued puts whose notification awaits their answer.
  std::size_t carried_notifications_ = 0;  // The same of those that are carried.

  // Requests are numbered from 1. An operation's `transfer` is the number before its first.
  base::Fifo<Unanswered> unanswered_;
  std::uint64_t requests_ = 0;
  std::uint64_t answers_ = 0;
  std::uint64_t last_get_ = 0;
  std::size_t weight_ = 0;
  std::size_t bytes_awaited_ = 0;

  // Each fence begins an epoch. Its accesses wait for these requests to be answered.
  std::uint32_t epoch_ = 0;
  std::uint32_t issuing_epoch_ = 0;
  std::uint64_t direct_barrier_ = 0;
  std::uint64_t frame_barrier_ = 0;

  MappedRegions mapped_;
  std::unordered_map<RegionKey, std::shared_ptr<const Exposure>> exposed_;
  std::shared_ptr<const Exposure> exposure_;  // The head's, if it is carried.
  std::optional<RegionKey> asked_for_;

  Outbound& outbound_;
  Carrier& carrier_;
  Operations& operations_;
};

}  // namespace headway::protocol
