/// @file
/// The result of an operation.
#pragma once

#include <headway/export.hpp>
#include <headway/options.hpp>
#include <headway/peer.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <system_error>

namespace headway {

/// How an operation ended. A value that owns no buffer, usable from any thread.
struct HEADWAY_EXPORT Completion {
  /// Empty on success. Compares with `Errc`, and with `std::errc` where one fits.
  std::error_code error{};
  /// The size in bytes of the message, reply or access: its real size, even if it was truncated.
  std::size_t size = 0;
  /// The tag that the message was sent with; for an active message, its handler's id.
  Tag tag = 0;
  /// The other side: who sent the message, or for a send or access, who it went to.
  Peer source{};
  /// The immediate data of a received message, if the sender gave any.
  std::optional<std::uint64_t> immediate{};
  /// The route that a received message was sent with.
  Route route{};

  /// The error as a sentence that names its cause; empty on success.
  [[nodiscard]] std::string message() const;
};

}  // namespace headway
