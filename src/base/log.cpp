#include "base/log.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdio>

namespace headway::base {

std::string printable(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7f) {
      result += fmt::format("\\x{:02x}", code);
    } else {
      result += letter;
    }
  }
  return result;
}

std::string_view name_of(LogLevel level) {
  constexpr std::array<std::string_view, 5> names{"off", "error", "warning", "info", "debug"};
  return names.at(static_cast<std::size_t>(level));
}

void Log::emit(LogLevel level, fmt::string_view format, fmt::format_args arguments) const noexcept {
  try {
    const std::string line = printable(fmt::vformat(format, arguments));
    const std::scoped_lock lock(mutex_);
    if (sink_) {
      sink_(level, line);
    } else {
      fmt::print(stderr, "headway: {}: {}\n", name_of(level), line);
    }
  } catch (...) {
    // A log that fails has nowhere to say so.
  }
}

}  // namespace headway::base
