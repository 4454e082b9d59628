#pragma once

#include <rdma/fabric.h>

namespace headway::libfabric {

// These throw a Refusal with `code`, and the reason, unless all that is asked for can be had.
void check_hints(const fi_info& hints, int code);
void check_hints(const fi_rx_attr& hints, int code);
void check_hints(const fi_fabric_attr& hints, int code);

}  // namespace headway::libfabric
