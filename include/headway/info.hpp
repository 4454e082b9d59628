/// @file
/// What this build can do on this machine. Any thread may ask; the results are the caller's.
#pragma once

#include <headway/export.hpp>
#include <headway/settings.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace headway {

/// The version of the library in use, as `major.minor.patch`. The text is static.
[[nodiscard]] HEADWAY_EXPORT std::string_view version() noexcept;

/// Whether one transport can be used.
struct TransportInfo {
  std::string name;                  ///< As in `HEADWAY_TRANSPORTS`.
  bool available = false;            ///< Whether a worker with these settings would try it.
  std::string reason;                ///< Why not; empty if it is available.
  std::vector<std::string> devices;  ///< What it would run on.
};

/// Checks each transport, fastest first. Sends nothing.
[[nodiscard]] HEADWAY_EXPORT std::vector<TransportInfo> transports(const Settings& settings);

}  // namespace headway
