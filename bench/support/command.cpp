#include "support/command.hpp"

#include <charconv>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <system_error>

namespace bench {

void Parser::require(bool ok, const std::string& problem) const {
  if (!ok) throw std::invalid_argument(problem + std::string(usage_));
}

std::size_t Parser::number(const std::string& text) const {
  std::size_t value = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  require(parsed.ec == std::errc{} && parsed.ptr == end, "'" + text + "' is not a whole number");
  return value;
}

void print_result(const Identity& identity, const Figures& figures) {
  std::cout << "{\"library\": " << std::quoted(identity.library)
            << ", \"version\": " << std::quoted(identity.version)
            << ", \"transport\": " << std::quoted(identity.transport);
  for (const auto& [name, value] : figures) std::cout << ", " << std::quoted(name) << ": " << value;
  std::cout << "}\n";
}

}  // namespace bench
