#pragma once

#include <nlohmann/json.hpp>

#include "text.hpp"

namespace headway::cli {

using Json = nlohmann::ordered_json;

// Paths and device names need not be UTF-8, but JSON must be: bad bytes become U+FFFD.
inline void output_json(const Json& value) {
  output(value.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

}  // namespace headway::cli
