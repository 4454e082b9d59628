#pragma once

#include <headway/settings.hpp>

#include <fmt/core.h>

#include <mutex>
#include <string>
#include <string_view>
#include <utility>

namespace headway::base {

// `text` with control characters escaped, so that what a peer or a user wrote
// cannot forge a line or drive a terminal.
std::string printable(std::string_view text);

// Any thread may write. Nothing here throws.
class Log {
 public:
  Log(LogLevel level, LogSink sink) : level_(level), sink_(std::move(sink)) {}

  [[nodiscard]] bool includes(LogLevel level) const noexcept { return level <= level_; }

  template <class... Arguments>
  void write(LogLevel level, fmt::format_string<Arguments...> format,
             Arguments&&... arguments) const noexcept {
    if (includes(level)) emit(level, format, fmt::make_format_args(arguments...));
  }

 private:
  void emit(LogLevel level, fmt::string_view format, fmt::format_args arguments) const noexcept;

  LogLevel level_;
  LogSink sink_;
  mutable std::mutex mutex_;  // The sink takes one call at a time.
};

std::string_view name_of(LogLevel level);

}  // namespace headway::base
