#pragma once

#include <string_view>
#include <vector>

namespace headway::worker {

// The transports of this build, fastest first.
std::vector<std::string_view> transport_names();

}  // namespace headway::worker
