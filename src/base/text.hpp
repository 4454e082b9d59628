#pragma once

#include <string_view>

namespace headway::base {

inline constexpr std::string_view white_space = " \t\r\n";

constexpr std::string_view trim(std::string_view text,
                                std::string_view blanks = white_space) noexcept {
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

}  // namespace headway::base
