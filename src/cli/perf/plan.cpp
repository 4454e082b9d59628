#include "perf/plan.hpp"

#include <headway/error.hpp>
#include <headway/settings.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "system.hpp"
#include "text.hpp"
#include "usage_error.hpp"

namespace headway::cli::perf {
namespace {

struct Traits {
  std::string_view name;
  std::string_view default_size;
  std::size_t messages_per_round;
};

// In the order of `Test`.
constexpr std::array<Traits, 4> tests{{
    {"latency", "8", 2},
    {"rate", "8", 256},
    {"bandwidth", "1M", 64},
    {"overlap", "32M", 1},
}};

// "hwperf", then a version to raise whenever either side of a workload changes.
constexpr std::uint64_t step_format = 0x6877'7065'7266'0001;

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

std::string_view default_size(Test test) { return traits_of(test).default_size; }

std::size_t messages_per_round(const Step& step) {
  // A stream of large messages keeps fewer in flight, but enough that they overlap.
  constexpr std::size_t most_bytes = std::size_t{16} << 20U;
  const std::size_t fitting = most_bytes / std::max<std::size_t>(step.size, 1);
  return std::min(traits_of(step.test).messages_per_round, std::max<std::size_t>(fitting, 2));
}

void check_memory(const Step& step) {
  // Both sides may be on this machine.
  const std::size_t most = physical_memory() / 3 / messages_per_round(step);
  if (step.size <= most) return;
  throw std::runtime_error(
      fmt::format("messages of {} are too large: this machine's memory allows {} up to {} MiB",
                  size_text(step.size), name_of(step.test), most >> 20U));
}

StepWords encode(const Step& step) {
  return {step_format, static_cast<std::uint64_t>(step.test),           step.size, step.rounds,
          step.seed,   static_cast<std::uint64_t>(step.compute.count())};
}

Step decode(const StepWords& words) {
  const auto [format, test, size, rounds, seed, compute] = words;
  if (format != step_format) throw std::runtime_error("the client is not this version of perf");
  const std::chrono::nanoseconds time(static_cast<std::int64_t>(compute));
  if (test >= tests.size() || rounds == 0 || rounds > Step::most_rounds || time.count() < 0 ||
      time > Step::most_compute) {
    throw std::runtime_error("the client asked for a test that is out of range");
  }
  const Step step{static_cast<Test>(test), size, rounds, seed, time};
  check_memory(step);
  return step;
}

}  // namespace headway::cli::perf
