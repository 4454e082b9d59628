#pragma once

#include "conformance/fixture.hpp"

namespace headway::test {

// A link may widen its window, and allocate, whenever a burst happens to outrun the receiver. This
// has that happen now, for bursts of up to 32. Both sides call it, and end with automatic progress.
inline void widen_windows(Side& side) {
  constexpr Tag tag = 0xfeed'0000'0000'0004;
  constexpr int burst = 32;
  for (const bool childs_turn : {false, true, false, true}) {
    side.sync();
    const bool sends = childs_turn == (Process::parent() != nullptr);
    side.worker.set_progress(sends ? Progress::automatic : Progress::manual);
    side.other.meet();
    for (int i = 0; sends && i < burst; ++i) side.peer.send({}, tag).detach();
    side.other.meet();
    for (int i = 0; !sends && i < burst; ++i) side.peer.receive({}, tag).get();
  }
  side.worker.set_progress(Progress::automatic);
  side.sync();
}

}  // namespace headway::test
