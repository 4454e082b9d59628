#pragma once

#include <headway/statistics.hpp>

#include <cstddef>
#include <optional>
#include <string_view>

#include "base/clock.hpp"
#include "protocol/operation.hpp"

namespace headway::protocol {

// Keeps in `oldest` whichever has waited longest: that, or `operation`, which is dated.
inline void consider(std::optional<UnfinishedOperation>& oldest, const Operation& operation,
                     std::string_view waits_for, base::Time now) {
  using enum Operation::Purpose;
  const base::Duration age = now - operation.since;
  if (oldest && oldest->age >= age) return;
  const bool posted = operation.stage == Operation::Stage::posted;
  oldest = {.kind = operation.purpose == receive ? "receive"
                    : operation.purpose == probe ? "probe"
                    : operation.purpose == claim ? "claim"
                                                 : "send",
            .waits_for = waits_for,
            .tag = posted ? operation.pattern.tag : operation.completion.tag,
            .size = !posted                        ? operation.completion.size
                    : operation.purpose == receive ? operation.payload.size()
                                                   : 0,
            .age = age};
}

}  // namespace headway::protocol
