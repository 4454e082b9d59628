#pragma once

#include <headway/settings.hpp>

#include <memory>

#include "engine/engine.hpp"

namespace headway::worker {

os::Placement placement_of(const Settings& settings);

// The process's engine, which takes its defaults from the environment. The pointer owns nothing.
std::shared_ptr<engine::Engine> shared_engine();

}  // namespace headway::worker
