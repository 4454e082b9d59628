#pragma once

#include <headway/settings.hpp>

namespace headway::worker {

// Throws Error if a member that a program set directly is one that `Settings::set` would refuse.
void check_settings(const Settings& settings);

}  // namespace headway::worker
