#include "perf/report.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdio>

#include "json.hpp"
#include "system.hpp"
#include "text.hpp"

namespace headway::cli::perf {
namespace {

constexpr int progress_width = 50;

template <class... Cells>
std::string row(const Cells&... cells) {
  return (fmt::format(" {:>10}", cells) + ...) + '\n';
}

std::string heading(Test test, Memory memory, std::string_view transport) {
  const std::string title =
      fmt::format("{} over {}{}: ", name_of(test), transport,
                  has_region(test) ? fmt::format(", {} memory", name_of(memory)) : "");
  if (times_singly(test)) {
    return title + (test == Test::active ? "half a call" : "time for one alone") +
           ", and rate with a window\n" +
           row("size", "p50", "p99", "p99.9", "window", "rate", "bandwidth");
  }
  if (test == Test::overlap) {
    return title + "time to reach a receiver that computes, and one that waits\n" +
           row("size", "computes", "p50", "p99", "if waiting", "hidden", "bandwidth");
  }
  return title +
         (test == Test::latency ? "half a round trip\n" : "time for each message of a stream\n") +
         row("size", "p50", "p90", "p99", "p99.9", "messages", "bandwidth");
}

std::string as_row(Test test, const Result& result) {
  const auto time = [](Seconds value) { return time_text(value.count()); };
  const std::string size = size_text(result.size);
  const std::string bandwidth = rate_text(result.bytes_per_second, "B");
  if (const auto& overlap = result.overlap) {
    return row(size, time(overlap->compute), time(result.p50), time(result.p99),
               time(overlap->when_waiting), fmt::format("{:.0f}%", overlap->hidden * 100),
               bandwidth);
  }
  const std::string rate = rate_text(result.messages_per_second, "");
  if (times_singly(test)) {
    return row(size, time(result.p50), time(result.p99), time(result.p999), result.window, rate,
               bandwidth);
  }
  return row(size, time(result.p50), time(result.p90), time(result.p99), time(result.p999), rate,
             bandwidth);
}

// To the picosecond, which spares the reader a tail of rounding error.
double microseconds(Seconds time) { return std::round(time.count() * 1e12) / 1e6; }

Json as_json(Test test, Memory memory, std::string_view transport, const Result& result) {
  Json object{{"test", name_of(test)},
              {"transport", transport},
              {"size", result.size},
              {"messages", result.messages},
              {"latency_us",
               {{"p50", microseconds(result.p50)},
                {"p90", microseconds(result.p90)},
                {"p99", microseconds(result.p99)},
                {"p99.9", microseconds(result.p999)}}},
              {"messages_per_second", result.messages_per_second},
              {"bytes_per_second", result.bytes_per_second}};
  if (has_window(test)) object["window"] = result.window;
  if (has_region(test)) object["memory"] = name_of(memory);
  if (const auto& overlap = result.overlap) {
    object["overlap"] = {{"compute_us", microseconds(overlap->compute)},
                         {"when_waiting_us", microseconds(overlap->when_waiting)},
                         {"hidden", overlap->hidden}};
  }
  return object;
}

}  // namespace

Report::Report(Test test, Memory memory, std::string_view transport, std::size_t sizes, bool json)
    : test_(test), memory_(memory), transport_(transport), sizes_(sizes), json_(json) {}

void Report::show_progress(std::size_t size, double done) {
  if (!errors_go_to_terminal()) return;
  const double overall =
      (static_cast<double>(results_.size()) + done) / static_cast<double>(sizes_);
  const std::string bar(static_cast<std::size_t>(overall * 20), '#');
  const std::string line =
      fmt::format("[{:<20}] {:3.0f}%  {}", bar, overall * 100, size_text(size));
  fmt::print(stderr, "{:<{}}\r", line, progress_width);
  progress_shown_ = true;
}

void Report::erase_progress() noexcept {
  if (progress_shown_) std::fprintf(stderr, "%*s\r", progress_width, "");
  progress_shown_ = false;
}

void Report::add(const Result& result) {
  erase_progress();
  if (!json_) {
    output((results_.empty() ? heading(test_, memory_, transport_) : "") + as_row(test_, result));
  }
  results_.push_back(result);
}

void Report::finish() const {
  if (!json_) return;
  Json objects = Json::array();
  for (const Result& result : results_) {
    objects.push_back(as_json(test_, memory_, transport_, result));
  }
  output_json(objects);
}

}  // namespace headway::cli::perf
