#pragma once

#include <mutex>

namespace headway::os {

// While this is held, no thread forks. It may be taken again by its holder.
[[nodiscard]] std::unique_lock<std::recursive_mutex> hold_off_fork();

}  // namespace headway::os
