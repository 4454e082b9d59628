#pragma once

#include <cstddef>

namespace headway::test {

// How often any thread has allocated, since some time before the first call.
std::size_t allocations();

}  // namespace headway::test
