#include "worker/settings_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <set>
#include <span>

#include "base/text.hpp"

namespace headway::worker {
namespace {

constexpr std::string_view white_space = " \t\r\n\v\f";

struct Unit {
  std::uint64_t scale;
  std::string_view written;
  std::string_view spellings;
};

// Largest first, so that a writer finds the shortest form.
constexpr std::array<Unit, 5> size_units{{
    {std::uint64_t{1} << 40U, "TiB", "t tb ti tib"},
    {std::uint64_t{1} << 30U, "GiB", "g gb gi gib"},
    {std::uint64_t{1} << 20U, "MiB", "m mb mi mib"},
    {std::uint64_t{1} << 10U, "KiB", "k kb ki kib"},
    {1, "", "b byte bytes"},
}};

constexpr std::uint64_t second = 1'000'000'000;
constexpr std::array<Unit, 7> time_units{{
    {86400 * second, "d", "d day days"},
    {3600 * second, "h", "h hr hrs hour hours"},
    {60 * second, "min", "m min mins minute minutes"},
    {second, "s", "s sec secs second seconds"},
    {1'000'000, "ms", "ms msec millisecond milliseconds"},
    {1'000, "us", "us \u00b5s \u03bcs usec microsecond microseconds"},
    {1, "ns", "ns nsec nanosecond nanoseconds"},
}};

std::string_view trimmed(std::string_view text) { return base::trim(text, white_space); }

bool is_one_of(std::string_view word, std::string_view words) {
  const std::vector<std::string> list = read_list(words);
  return std::ranges::find(list, word) != list.end();
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// In integers throughout: floating point would round large values, and read "1e9" and "nan".
std::optional<std::uint64_t> scaled(std::string_view whole, std::string_view fraction,
                                    std::uint64_t scale, std::uint64_t limit) {
  std::uint64_t value = 0;
  if (!whole.empty() &&
      std::from_chars(whole.data(), whole.data() + whole.size(), value).ec != std::errc{}) {
    return std::nullopt;
  }
  std::uint64_t part = 0;
  for (std::size_t place = fraction.size(); place-- > 0;) {
    part = (static_cast<std::uint64_t>(fraction[place] - '0') * scale + part) / 10;
  }
  // Half a byte is a forgotten unit, and must not quietly become zero.
  const bool fractional = fraction.find_first_not_of('0') != std::string_view::npos;
  if (fractional && part == 0 && (value == 0 || scale == 1)) return std::nullopt;
  if (part > limit || value > (limit - part) / scale) return std::nullopt;
  return value * scale + part;
}

std::optional<std::uint64_t> read_quantity(std::string_view text, std::span<const Unit> units,
                                           std::uint64_t bare_scale, std::uint64_t limit) {
  const std::string word = read_word(text);
  std::string_view rest = word;
  if (rest.starts_with('+')) rest.remove_prefix(1);
  const std::string_view whole = take_digits(rest);
  std::string_view fraction;
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    fraction = take_digits(rest);
  }
  if (whole.empty() && fraction.empty()) return std::nullopt;

  rest = trimmed(rest);
  if (rest.empty()) return scaled(whole, fraction, bare_scale, limit);
  for (const Unit& unit : units) {
    if (is_one_of(rest, unit.spellings)) return scaled(whole, fraction, unit.scale, limit);
  }
  return std::nullopt;
}

std::string write_quantity(std::uint64_t value, std::span<const Unit> units) {
  if (value == 0) return "0";
  const auto unit =
      std::ranges::find_if(units, [&](const Unit& each) { return value % each.scale == 0; });
  return fmt::format("{}{}", value / unit->scale, unit->written);
}

std::string with_letters_moved(std::string_view text, char from, char to) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= from && letter < from + 26) letter = static_cast<char>(letter - from + to);
  }
  return result;
}

}  // namespace

std::string_view unquoted(std::string_view text) {
  text = trimmed(text);
  const bool quoted = text.size() >= 2 && text.front() == text.back() &&
                      (text.front() == '"' || text.front() == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

std::string lower_case(std::string_view text) { return with_letters_moved(text, 'A', 'a'); }

std::string upper_case(std::string_view text) { return with_letters_moved(text, 'a', 'A'); }

std::string read_word(std::string_view text) { return lower_case(trimmed(unquoted(text))); }

std::vector<std::string> read_list(std::string_view text) {
  constexpr std::string_view separators = ",; \t\r\n\v\f\"'";
  std::vector<std::string> items;
  std::size_t start = text.find_first_not_of(separators);
  while (start != std::string_view::npos) {
    const std::size_t end = text.find_first_of(separators, start);
    items.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return items;
}

std::optional<bool> read_flag(std::string_view text) {
  const std::string word = read_word(text);
  if (is_one_of(word, "yes y on true 1")) return true;
  if (is_one_of(word, "no n off false 0")) return false;
  return std::nullopt;
}

std::optional<std::size_t> read_size(std::string_view text) {
  return read_quantity(text, size_units, 1, std::numeric_limits<std::size_t>::max());
}

std::string write_size(std::size_t size) { return write_quantity(size, size_units); }

std::optional<std::chrono::nanoseconds> read_duration(std::string_view text) {
  const auto count =
      read_quantity(text, time_units, second, std::numeric_limits<std::int64_t>::max());
  if (!count) return std::nullopt;
  return std::chrono::nanoseconds(static_cast<std::int64_t>(*count));
}

std::string write_duration(std::chrono::nanoseconds duration) {
  const auto count = static_cast<std::uint64_t>(duration.count());
  return duration.count() < 0 ? "-" + write_quantity(0 - count, time_units)
                              : write_quantity(count, time_units);
}

std::optional<int> read_integer(std::string_view text) {
  const std::string word = read_word(text);
  std::string_view digits = word;
  if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);
  int value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

std::optional<std::vector<unsigned>> read_cpus(std::string_view text) {
  constexpr int last_cpu = 65'535;
  // White space parts items too, but not beside a dash.
  std::string joined;
  for (const std::string& item : read_list(text)) {
    const bool continues = joined.empty() || joined.ends_with('-') || item.starts_with('-');
    joined += continues ? item : "," + item;
  }
  std::set<unsigned> cpus;
  for (const std::string& item : read_list(joined)) {
    const std::size_t dash = item.find('-');
    const std::optional<int> first = read_integer(item.substr(0, dash));
    const std::optional<int> last =
        dash == std::string::npos ? first : read_integer(item.substr(dash + 1));
    if (!first || !last || *first > *last || *last > last_cpu) return std::nullopt;
    for (int cpu = *first; cpu <= *last; ++cpu) cpus.insert(static_cast<unsigned>(cpu));
  }
  if (cpus.empty()) return std::nullopt;
  return std::vector(cpus.begin(), cpus.end());
}

std::string write_cpus(const std::vector<unsigned>& cpus) {
  std::string text;
  for (std::size_t first = 0, end = 1; first < cpus.size(); first = end++) {
    while (end < cpus.size() && cpus[end] == cpus[end - 1] + 1) ++end;
    text += fmt::format("{}{}", first > 0 ? "," : "", cpus[first]);
    if (end - first > 1) text += fmt::format("-{}", cpus[end - 1]);
  }
  return text;
}

std::optional<Progress> read_progress(std::string_view text) {
  const std::string word = read_word(text);
  if (word == "auto" || word == "automatic") return Progress::automatic;
  if (word == "manual") return Progress::manual;
  if (word == "dedicated") return Progress::dedicated;
  return std::nullopt;
}

std::string write_progress(Progress progress) {
  switch (progress) {
    case Progress::automatic: return "auto";
    case Progress::manual: return "manual";
    case Progress::dedicated: return "dedicated";
  }
  return std::to_string(static_cast<int>(progress));
}

}  // namespace headway::worker
