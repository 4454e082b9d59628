// What every benchmark's command line has in common, and the line of JSON that it prints.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>

namespace bench {

// Reads arguments. Each member throws `std::invalid_argument`, with the usage, if one is bad.
class Parser {
 public:
  explicit constexpr Parser(std::string_view usage) : usage_(usage) {}

  void require(bool ok, const std::string& problem) const;

  template <class Value>
  Value look_up(const std::map<std::string, Value>& table, const std::string& name) const {
    require(table.contains(name), "unknown argument '" + name + "'");
    return table.at(name);
  }

  // `arguments` are pairs of a name in `options` and a number for that member of `command`.
  template <class Command>
  void read_options(std::span<char* const> arguments,
                    const std::map<std::string, std::size_t Command::*>& options,
                    Command& command) const {
    require(arguments.size() % 2 == 0, "an argument is missing");
    for (std::size_t at = 0; at < arguments.size(); at += 2) {
      command.*look_up(options, arguments[at]) = number(arguments[at + 1]);
    }
  }

 private:
  std::size_t number(const std::string& text) const;

  std::string_view usage_;
};

// Measured values by name. Each name ends in its unit.
using Figures = std::map<std::string, double>;

// What really ran, as the library itself tells it.
struct Identity {
  std::string library;
  std::string version;
  std::string transport{};
};

void print_result(const Identity& identity, const Figures& figures);

}  // namespace bench
