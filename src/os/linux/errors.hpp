#pragma once

#include <cerrno>
#include <string_view>
#include <system_error>

namespace headway::os {

inline std::error_code last_error() noexcept { return {errno, std::system_category()}; }

// Throws errno as an Error that begins with `doing`.
[[noreturn]] void throw_last_error(std::string_view doing);

inline void require(bool succeeded, std::string_view doing) {
  if (!succeeded) throw_last_error(doing);
}

}  // namespace headway::os
