#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>
#include <vector>

namespace headway::worker {

inline constexpr std::string_view how_to_make_a_key =
    "make one with `(umask 077; head -c 32 /dev/urandom | base64 > headway.key)`, copy it to each "
    "host, and set HEADWAY_KEY_FILE to its path";

// The key, less what editors add round text: a byte-order mark, and final white space. Throws
// Error.
std::vector<std::byte> read_key_file(const std::filesystem::path& path);

}  // namespace headway::worker
