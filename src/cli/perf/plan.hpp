// What to measure, as the user writes it and as the client tells the server.
#pragma once

#include <headway/options.hpp>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace headway::cli::perf {

enum class Test : std::uint8_t { latency, rate, bandwidth, overlap, put, get, fetch_add, active };

// What the server's region is: from `Worker::allocate`, or from the heap and registered.
enum class Memory : std::uint8_t { allocated, ordinary };

// These throw UsageError.
Test parse_test(std::string_view text);
Memory parse_memory(std::string_view text);
std::size_t parse_window(std::string_view text);
std::vector<std::size_t> parse_sizes(std::string_view text);

std::string_view name_of(Test test);
std::string_view name_of(Memory memory);
std::string_view default_size(Test test);
bool takes_size(Test test, std::size_t size);
bool has_window(Test test);
bool has_region(Test test);
// Whether its times are of operations one at a time, though its rates are with a window.
bool times_singly(Test test);

// The client sends a step. The server answers with a verdict before running it and another after:
// an empty one agrees, and any other is the reason for giving up.
inline constexpr Tag step_tag = 1;
inline constexpr Tag verdict_tag = 2;
inline constexpr Tag data_tag = 3;
inline constexpr Tag signal_tag = 4;
inline constexpr HandlerId data_handler = 1;
inline constexpr std::size_t longest_verdict = 1024;

// A short run of rounds. Between steps the client checks every byte, and decides whether to go on.
struct Step {
  static constexpr std::uint64_t most_rounds = std::uint64_t{1} << 24U;
  static constexpr std::chrono::seconds most_compute{60};
  static constexpr std::size_t largest_window = 65536;
  static constexpr std::uint64_t most_passes = 32;

  Test test = Test::latency;
  std::size_t size = 0;
  std::uint64_t rounds = 1;
  std::uint64_t seed = 0;              // Makes this step's payloads unlike the last one's.
  std::chrono::nanoseconds compute{};  // For overlap: how long the receiver stays away.
  Memory memory = Memory::allocated;
  std::size_t window = 0;    // Zero for the test's own.
  std::uint64_t passes = 1;  // With a region: how many windows make a round.
};

// How many operations are in flight at once.
std::size_t window_of(const Step& step);
// How many buffers each side needs.
std::size_t buffers_of(const Step& step);
std::size_t messages_per_round(const Step& step);

// Throws if the step's buffers would crowd this machine.
void check_memory(const Step& step);

using StepWords = std::array<std::uint64_t, 9>;
StepWords encode(const Step& step);
// Throws unless `words` are a step that this machine can run.
Step decode(const StepWords& words);

}  // namespace headway::cli::perf
