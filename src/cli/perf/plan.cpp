#include "perf/plan.hpp"

#include <headway/error.hpp>
#include <headway/settings.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "system.hpp"
#include "text.hpp"
#include "usage_error.hpp"

namespace headway::cli::perf {
namespace {

struct Traits {
  std::string_view name;
  std::string_view default_size;
  std::size_t window;  // Zero if it has none.
};

// In the order of `Test`.
constexpr std::array<Traits, 8> tests{{
    {"latency", "8", 0},
    {"rate", "8", 256},
    {"bandwidth", "1M", 64},
    {"overlap", "32M", 0},
    {"put", "8", 256},
    {"get", "8", 256},
    {"fetch-add", "8", 256},
    {"active", "8", 256},
}};

// In the order of `Memory`.
constexpr std::array<std::string_view, 2> memories{"allocated", "ordinary"};

// "hwperf", then a version to raise whenever either side of a workload changes.
constexpr std::uint64_t step_format = 0x6877'7065'7266'0002;

const Traits& traits_of(Test test) { return tests.at(static_cast<std::size_t>(test)); }

void append_range(std::vector<std::size_t>& sizes, std::string_view text) {
  const std::size_t dots = text.find("..");
  std::size_t size = parse_size(text.substr(0, dots));
  const std::size_t last =
      dots == std::string_view::npos ? size : parse_size(text.substr(dots + 2));
  if (last < size) throw UsageError(fmt::format("--size: the range {} runs backwards", text));
  while (size < last) {
    sizes.push_back(size);
    size = size > last / 2 ? last : std::max<std::size_t>(1, size * 2);
  }
  sizes.push_back(last);
}

}  // namespace

Test parse_test(std::string_view text) {
  const auto* const found = std::ranges::find(tests, keyword(text), &Traits::name);
  if (found != tests.end()) return static_cast<Test>(found - tests.begin());
  std::array<std::string_view, tests.size()> names;
  std::ranges::transform(tests, names.begin(), &Traits::name);
  throw UsageError(
      fmt::format("{}; the tests are {}",
                  text.empty() ? "name a test" : fmt::format("\"{}\" is not a test", text),
                  fmt::join(names, ", ")));
}

Memory parse_memory(std::string_view text) {
  const auto* const found = std::ranges::find(memories, keyword(text));
  if (found != memories.end()) return static_cast<Memory>(found - memories.begin());
  throw UsageError(fmt::format("--memory: \"{}\" is not a kind of memory; the kinds are {}", text,
                               fmt::join(memories, ", ")));
}

std::size_t parse_window(std::string_view text) {
  const std::string digits = keyword(text);
  const char* const end = digits.data() + digits.size();
  std::size_t window = 0;
  const bool whole = std::from_chars(digits.data(), end, window).ptr == end;
  if (whole && window >= 1 && window <= Step::largest_window) return window;
  throw UsageError(
      fmt::format("--window: \"{}\" is not a number from 1 to {}", text, Step::largest_window));
}

std::vector<std::size_t> parse_sizes(std::string_view text) {
  std::vector<std::size_t> sizes;
  try {
    for (std::size_t start = 0; start <= text.size();) {
      const std::size_t end = std::min(text.find(',', start), text.size());
      append_range(sizes, text.substr(start, end - start));
      start = end + 1;
    }
  } catch (const Error& error) {
    throw UsageError(fmt::format("--size: {}", error.what()));
  }
  return sizes;
}

std::string_view name_of(Test test) { return traits_of(test).name; }

std::string_view name_of(Memory memory) { return memories.at(static_cast<std::size_t>(memory)); }

std::string_view default_size(Test test) { return traits_of(test).default_size; }

bool takes_size(Test test, std::size_t size) {
  return test != Test::fetch_add || size == sizeof(std::uint32_t) || size == sizeof(std::uint64_t);
}

bool has_window(Test test) { return traits_of(test).window != 0; }

bool has_region(Test test) {
  return test == Test::put || test == Test::get || test == Test::fetch_add;
}

bool times_singly(Test test) { return has_region(test) || test == Test::active; }

std::size_t window_of(const Step& step) {
  if (!has_window(step.test)) return 1;
  if (step.window != 0) return step.window;
  // A stream of large messages keeps fewer in flight, but enough that they overlap.
  constexpr std::size_t most_bytes = std::size_t{16} << 20U;
  const std::size_t fitting = most_bytes / std::max<std::size_t>(step.size, 1);
  return std::min(traits_of(step.test).window, std::max<std::size_t>(fitting, 2));
}

std::size_t buffers_of(const Step& step) {
  const std::size_t window = window_of(step);
  const bool answered = step.test == Test::latency || (step.test == Test::active && window == 1);
  return answered ? 2 : window;
}

std::size_t messages_per_round(const Step& step) { return buffers_of(step) * step.passes; }

void check_memory(const Step& step) {
  // Both sides may be on this machine.
  const std::size_t most = physical_memory() / 3 / buffers_of(step);
  if (step.size <= most) return;
  constexpr std::size_t mebibyte = std::size_t{1} << 20U;
  throw std::runtime_error(
      fmt::format("messages of {} are too large: this machine's memory allows {} up to {}{}",
                  size_text(step.size), name_of(step.test),
                  size_text(most < mebibyte ? most : most - most % mebibyte),
                  step.window == 0 ? "" : fmt::format(" with a window of {}", step.window)));
}

StepWords encode(const Step& step) {
  return {step_format,
          static_cast<std::uint64_t>(step.test),
          step.size,
          step.rounds,
          step.seed,
          static_cast<std::uint64_t>(step.compute.count()),
          static_cast<std::uint64_t>(step.memory),
          step.window,
          step.passes};
}

Step decode(const StepWords& words) {
  const auto [format, test, size, rounds, seed, compute, memory, window, passes] = words;
  if (format != step_format) throw std::runtime_error("the client is not this version of perf");
  const std::chrono::nanoseconds time(static_cast<std::int64_t>(compute));
  if (test >= tests.size() || rounds == 0 || rounds > Step::most_rounds || time.count() < 0 ||
      time > Step::most_compute || memory >= memories.size() || window > Step::largest_window ||
      passes == 0 || passes > Step::most_passes || !takes_size(static_cast<Test>(test), size)) {
    throw std::runtime_error("the client asked for a test that is out of range");
  }
  const Step step{static_cast<Test>(test),     size,   rounds, seed, time,
                  static_cast<Memory>(memory), window, passes};
  check_memory(step);
  return step;
}

}  // namespace headway::cli::perf
