#pragma once

#include <rdma/fi_domain.h>

namespace headway::libfabric {

// A domain's calls that register memory.
fi_ops_mr& registration_table() noexcept;

}  // namespace headway::libfabric
