/// @file
/// The whole public interface of Headway.
#pragma once

#include <headway/address.hpp>
#include <headway/buffer.hpp>
#include <headway/engine.hpp>
#include <headway/error.hpp>
#include <headway/info.hpp>
#include <headway/message.hpp>
#include <headway/notifier.hpp>
#include <headway/options.hpp>
#include <headway/peer.hpp>
#include <headway/request.hpp>
#include <headway/settings.hpp>
#include <headway/statistics.hpp>
#include <headway/worker.hpp>
