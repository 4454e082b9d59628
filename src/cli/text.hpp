// Text for people.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace headway::cli {

// Writes to standard output at once, and throws if that fails: a full disk must not look like
// success.
void output(std::string_view text);

// `text` with control characters escaped, so that a peer's words cannot drive the terminal.
std::string printable(std::string_view text);

// `text` in lower case and without white space, to compare with a keyword.
std::string keyword(std::string_view text);

// Exact: "8 B", "64 KiB", "1500 B".
std::string size_text(std::size_t size);

// To three digits: "97.5 ns", "1.20 ms".
std::string time_text(double seconds);

// To three digits, in powers of 1000: "41.2 M/s", "9.87 GB/s".
std::string rate_text(double per_second, std::string_view unit);

}  // namespace headway::cli
