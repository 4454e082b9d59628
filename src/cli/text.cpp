#include "text.hpp"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <span>
#include <system_error>

namespace headway::cli {
namespace {

std::string three_digits(double value, std::span<const std::string_view> prefixes) {
  for (; value >= 999.5 && prefixes.size() > 1; prefixes = prefixes.subspan(1)) value /= 1000;
  int decimals = 0;
  if (value < 99.95) decimals = value < 9.995 ? 2 : 1;
  return fmt::format("{:.{}f} {}", value, decimals, prefixes.front());
}

}  // namespace

void output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  }
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    result += std::iscntrl(code) != 0 ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return result;
}

std::string keyword(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (std::isspace(code) == 0) result += static_cast<char>(std::tolower(code));
  }
  return result;
}

std::string size_text(std::size_t size) {
  constexpr std::array<std::string_view, 5> units{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; size != 0 && size % 1024 == 0 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{} {}", size, units.at(unit));
}

std::string time_text(double seconds) {
  constexpr std::array<std::string_view, 4> units{"ns", "us", "ms", "s"};
  return three_digits(seconds * 1e9, units);
}

std::string rate_text(double per_second, std::string_view unit) {
  constexpr std::array<std::string_view, 5> prefixes{"", "k", "M", "G", "T"};
  return fmt::format("{}{}/s", three_digits(per_second, prefixes), unit);
}

}  // namespace headway::cli
