// The calls of an endpoint, which a shared receive context has too, and mostly refuses.
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <cstdint>

namespace headway::libfabric {

fi_ops_cm& connection_table() noexcept;
fi_ops_msg& message_table() noexcept;
fi_ops_tagged& tagged_table() noexcept;
fi_ops_rma& rma_table() noexcept;
fi_ops_atomic& atomic_table() noexcept;
fi_ops_collective& collective_table() noexcept;

// For fi_query_atomic.
int query_atomic(fid_domain* domain, fi_datatype type, fi_op operation, fi_atomic_attr* attributes,
                 std::uint64_t flags);

}  // namespace headway::libfabric
