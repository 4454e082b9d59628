// Counts allocations, by replacing `operator new` for the program and the libraries that it loads.
#pragma once

#include <cstddef>

namespace bench {

// How many there have been, on all threads.
std::size_t allocations();

}  // namespace bench
