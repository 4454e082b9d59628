// Brings a `huge` transfer to a halt part of the way through, with the child process stopped.
#pragma once

#include "conformance/fixture.hpp"

namespace headway::test {

// Call this before making the workers. An RDMA adapter would finish a zero-copy transfer whichever
// process is stopped, so this has the data copied. tests/verbs cuts zero-copy transfers short.
inline void allow_halting(Settings& settings) { settings.zero_copy_size = 2 * huge; }

// The parent receives into the blank buffer `in`, while the child serves a pattern from `out`.
Request receive_partly(Side& parent, const Bytes& in);
Request serve_partial_receive(Side& child, const Bytes& out);

// The parent sends `out`, while the child receives into `in`.
Request send_partly(Side& parent, const Bytes& out);
Request serve_partial_send(Side& child, const Bytes& in);

}  // namespace headway::test
