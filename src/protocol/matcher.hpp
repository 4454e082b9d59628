#pragma once

#include <headway/completion.hpp>

#include <cstdint>
#include <optional>
#include <system_error>
#include <unordered_map>

#include "protocol/arrival.hpp"
#include "protocol/census.hpp"
#include "protocol/operations.hpp"
#include "protocol/posted_queue.hpp"
#include "protocol/unexpected_queue.hpp"

namespace headway::protocol {

// Where one worker's receives and messages meet. With the context held.
class Matcher {
 public:
  explicit Matcher(Operations& operations) noexcept : operations_(operations) {}

  // Whether a new receive has nothing to look through.
  [[nodiscard]] bool nothing_unexpected() const noexcept { return unexpected_.empty(); }
  [[nodiscard]] bool nothing_posted() const noexcept { return posted_.empty(); }

  // Starts a receive, probe or claim. If nothing matches, it waits, or fails with `refusal`.
  void post(Operation& operation, std::error_code refusal) noexcept;
  void post_many(Operation& many, std::error_code refusal) noexcept;
  // The same, for one that is known to wait.
  void post_unmatched(Operation& operation) noexcept {
    operation.stage = Operation::Stage::posted;
    posted_.push(operation);
  }
  void cancel(Operation& operation, std::error_code reason) noexcept;
  // Fails what waits for `source` alone, or if that is null, everything.
  void fail_posted(const Session* source, std::error_code reason) noexcept;

  // Passes the oldest receives to `take` for as long as they are `wanted`. Stops early at one that
  // needs more than the usual.
  template <class Wanted, class Take>
  void take_plain_receives_while(Wanted wanted, Take take) noexcept {
    posted_.take_oldest_while(
        [&](Posted& posted) {
          auto& operation = static_cast<Operation&>(posted);
          return operation.is_plain_receive() && wanted(operation);
        },
        [&](Posted& posted) { take(static_cast<Operation&>(posted)); });
  }

  // Takes the receive that a new message belongs to. Null if there is none, or a probe or claim
  // comes first: the message must then be offered.
  [[nodiscard]] Operation* take_receive(const Session& source, Tag tag, std::size_t size) noexcept {
    while (auto* const operation = static_cast<Operation*>(posted_.find(&source, tag))) {
      if (operation->purpose == Operation::Purpose::receive) [[likely]] {
        posted_.erase(*operation);
        return operation;
      }
      if (operation->purpose != Operation::Purpose::receive_many) break;
      if (Operation* const portion = divide(*operation, size).receive) return portion;
    }
    return nullptr;
  }
  void offer(Arrival& arrival) noexcept;
  // Takes an arrival out of matching, or out of its claim.
  void forget(Arrival& arrival) noexcept;

  // A probe, or with `into` a claim, that does not wait.
  [[nodiscard]] std::optional<Completion> peek(const Pattern& pattern, Message* into) noexcept;
  // Null if it was dropped.
  [[nodiscard]] Arrival* find_claimed(std::uint64_t ticket) const noexcept;

  // Dates the receives that were posted since the last call.
  void date_posted(base::Time now) noexcept;
  // Counts each waiting receive in what `statistics_for` gives for its source, unless that is null.
  template <class StatisticsFor>
  void describe(base::Time now, StatisticsFor statistics_for) {
    date_posted(now);
    posted_.for_each([&](Posted& posted) {
      if (auto* const statistics = statistics_for(posted.pattern.source)) {
        ++statistics->posted_receives;
        consider(statistics->oldest, static_cast<Operation&>(posted), "a matching message", now);
      }
    });
  }

  [[nodiscard]] ArrivalPool& arrivals() noexcept { return arrivals_; }

 private:
  struct Portion {
    Operation* receive;  // Null if the message is left for another.
    bool goes_on;        // If not, the `receive_many` may be gone.
  };

  Portion divide(Operation& many, std::size_t size) noexcept;
  bool satisfy(Operation& operation, Arrival& arrival) noexcept;
  Completion inspect(Arrival& arrival, Message* into) noexcept;

  PostedQueue posted_;
  UnexpectedQueue unexpected_;
  Operations& operations_;
  ArrivalPool arrivals_;
  std::unordered_map<std::uint64_t, Arrival*> claimed_;
  std::uint64_t last_ticket_ = 0;
};

}  // namespace headway::protocol
