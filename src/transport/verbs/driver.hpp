#pragma once

#include "transport/transport.hpp"

namespace headway::transport::verbs {

extern const Driver driver;

}  // namespace headway::transport::verbs
