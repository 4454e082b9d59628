#pragma once

#include <headway/statistics.hpp>

#include <cstddef>
#include <optional>
#include <string_view>

#include "base/clock.hpp"
#include "protocol/operation.hpp"

namespace headway::protocol {

constexpr std::string_view name_of(Operation::Purpose purpose) noexcept {
  using enum Operation::Purpose;
  switch (purpose) {
    case receive:
    case receive_many: return "receive";
    case probe: return "probe";
    case claim: return "claim";
    case active: return "active message";
    case call: return "call";
    case reply: return "reply";
    case put:
    case notification: return "put";
    case get: return "get";
    case atomic: return "atomic";
    case flush: return "flush";
    default: return "send";
  }
}

// Keeps in `oldest` whichever has waited longest: that, or `operation`.
inline void consider(std::optional<UnfinishedOperation>& oldest, Operation& operation,
                     std::string_view waits_for, base::Time now) {
  operation.date(now);
  const base::Duration age = now - operation.since;
  if (oldest && oldest->age >= age) return;
  const bool posted = operation.stage == Operation::Stage::posted;
  oldest = {.kind = name_of(operation.purpose),
            .waits_for = waits_for,
            .tag = posted ? operation.pattern.tag : operation.completion.tag,
            .size = posted ? operation.payload.size() : operation.completion.size,
            .age = age};
}

inline void consider_all(std::optional<UnfinishedOperation>& oldest, const OperationQueue& queue,
                         std::string_view waits_for, base::Time now) {
  queue.for_each([&](Operation& operation) { consider(oldest, operation, waits_for, now); });
}

}  // namespace headway::protocol
