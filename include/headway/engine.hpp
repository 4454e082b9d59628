/// @file
/// The progress engine, which needs no `Worker`: a thread that runs handlers for descriptors,
/// timers, commands, event channels and completion sources.
#pragma once

#include <headway/engine/channel.hpp>
#include <headway/engine/context.hpp>
#include <headway/engine/pump.hpp>
#include <headway/engine/statistics.hpp>
#include <headway/engine/thread.hpp>
#include <headway/engine/timer.hpp>
#include <headway/engine/watch.hpp>
#include <headway/error.hpp>
