// Sizes, durations, flags and lists as people write them. A reader gives nothing for text that it
// does not accept, and reads back exactly what the matching writer wrote.
#pragma once

#include <headway/settings.hpp>

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headway::worker {

// `text` without surrounding white space, and then without a pair of quotes, which environment
// files often pass through.
std::string_view unquoted(std::string_view text);

// These change ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

// `text` unquoted, trimmed and in lower case, ready to compare with a keyword.
std::string read_word(std::string_view text);

// The items between commas, semicolons or white space.
std::vector<std::string> read_list(std::string_view text);

std::optional<bool> read_flag(std::string_view text);

// Units are powers of 1024. A fraction rounds down to whole bytes.
std::optional<std::size_t> read_size(std::string_view text);
std::string write_size(std::size_t size);

// A bare number is in seconds.
std::optional<std::chrono::nanoseconds> read_duration(std::string_view text);
std::string write_duration(std::chrono::nanoseconds duration);

// Numbers and ranges such as 1,4-7, in any order. The result is sorted, and has no repeats.
std::optional<std::vector<unsigned>> read_cpus(std::string_view text);
std::string write_cpus(const std::vector<unsigned>& cpus);

// It may have a sign.
std::optional<int> read_integer(std::string_view text);

std::optional<Progress> read_progress(std::string_view text);
std::string write_progress(Progress progress);

}  // namespace headway::worker
