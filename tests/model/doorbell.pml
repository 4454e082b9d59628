/* The arming of ShmTransport and ShmLink (src/transport/shm/), with one worker and two peers.
 * Checks that the worker never stays asleep with a frame unread, or with room that it waits for.
 *
 * SENDER writes frames to the worker. One search of everything else at once is too large, so
 * -DSCENE chooses:
 *   HOT_RING     SENDER's ring turns hot, and cools;
 *   TWO_WRITERS  OTHER writes too;
 *   SHUT_LINK    OTHER writes to a link that the worker has shut, so nobody hears its doorbell;
 *   FULL_RING    OTHER makes room in a ring that the worker has filled.
 * -DMUTANT=NAME removes one safeguard. */

#define THREADS 3
#define SENDER 0
#define OTHER 1

#define WRITTEN(peer) (peer)
#define POLLED(peer) (2 + peer)
#define ARMED 4
#define WRITER_WAITS 5
#define ROOM 6
#define WORDS 7

mtype = { HOT_RING, TWO_WRITERS, SHUT_LINK, FULL_RING };
mtype = {
  NONE, NO_ARM_FENCE, NO_ARM_RESCAN, DRAIN_AFTER_ARMING, NO_COOL_FENCE, NO_GRACE_PERIOD,
  NO_GRACE_RESCAN, NO_NOTIFY_FENCE, SAME_ARMING, PEER_DISARMS, NO_WAITER_FENCE, NO_ROOM_RESCAN,
  NO_READER_FENCE
};

#include "tso.pml"

/* Sets of links, a bit for each. */
#define BIT(peer) (1 << peer)
#define OPEN (SCENE == SHUT_LINK -> BIT(SENDER) : BIT(SENDER) | BIT(OTHER))
byte ready;      /* On the board; changed only by locked instructions. */
byte doorbells;  /* In the kernel. */

byte frames_read[2];
bool wants_room = (SCENE == FULL_RING);

/* A peer's side: ShmLink. */

inline notify() {
  if
  :: MUTANT == NO_NOTIFY_FENCE && (ready & BIT(_pid))  /* Tempting: the bit is set already. */
  :: else -> atomic { fence; ready = ready | BIT(_pid) }
  fi;
  arming = load(ARMED);
  if
  :: arming != 0 && arming != rung_for ->
     atomic { fence; doorbells = doorbells | BIT(_pid); rung_for = arming };
     if
     :: atomic { MUTANT == PEER_DISARMS && memory[ARMED] == arming -> memory[ARMED] = 0 }
     :: else
     fi
  :: else
  fi;
  arming = 0
}

inline write() {
  atomic { written++; store(WRITTEN(_pid), written) };
  if
  :: !load(POLLED(_pid)) -> notify()
  :: else
  fi
}

inline make_room() {
  store(ROOM, 1);
  fence || MUTANT == NO_READER_FENCE;
  if
  :: load(WRITER_WAITS) -> atomic { fence; memory[WRITER_WAITS] = 0 }; notify()
  :: else
  fi
}

active [2] proctype Peer() {
  byte written, arming, rung_for;
  if
  :: _pid == SENDER && SCENE != FULL_RING -> write(); write()
  :: _pid == OTHER && SCENE == FULL_RING -> make_room()
  :: _pid == OTHER && SCENE == HOT_RING
  :: else -> write()
  fi;
  rung_for = 0
}

/* The worker's side: ShmTransport. */

#define has_frame(peer) (load(WRITTEN(peer)) != frames_read[peer])

inline scan(links) {
  pending = pending | (links & (has_frame(SENDER) -> BIT(SENDER) : 0));
  pending = pending | (links & (has_frame(OTHER) -> BIT(OTHER) : 0))
}

inline read_board() {
  if
  :: ready != 0 -> atomic { fence; bits = ready & OPEN; ready = 0 }; scan(bits); bits = 0
  :: else
  fi
}

inline deliver(peer) {
  frames_read[peer] = ((hot | pending) & BIT(peer) -> load(WRITTEN(peer)) : frames_read[peer]);
  pending = pending & ~BIT(peer)
}

inline cool() {
  store(POLLED(SENDER), 0);
  fence || MUTANT == NO_COOL_FENCE;
  /* The code also looks at the ring here, which only spares most frames the grace period. */
  atomic { hot = 0; cooling = BIT(SENDER) }
}

/* The one assumption about time: the period outlasts the stores that the writer had buffered. */
inline end_grace() {
  drained(SENDER) || MUTANT == NO_GRACE_PERIOD;
  if
  :: MUTANT != NO_GRACE_RESCAN -> scan(cooling)
  :: else
  fi;
  cooling = 0
}

inline poll() {
  read_board();
  atomic { deliver(SENDER); deliver(OTHER); wants_room = wants_room && !load(ROOM) };
  if
  :: !hot && heatings > 0 ->
     atomic { heatings--; hot = BIT(SENDER); cooling = 0; store(POLLED(SENDER), 1) }
  :: hot -> cool()  /* It loses its place to another ring. */
  :: cooling -> end_grace()
  :: skip
  fi
}

inline notified() {
  atomic { pending = pending | (doorbells & OPEN); doorbells = doorbells & ~OPEN }
}

inline arm() {
  if
  :: MUTANT != DRAIN_AFTER_ARMING -> notified()
  :: else
  fi;
  if
  :: hot -> cool()
  :: else
  fi;
  atomic { armings = (MUTANT == SAME_ARMING -> 1 : armings + 1); store(ARMED, armings) };
  fence || MUTANT == NO_ARM_FENCE;
  if
  :: MUTANT != NO_ARM_RESCAN -> read_board()
  :: else
  fi;
  idle = (pending == 0);
  if
  :: wants_room ->
     store(WRITER_WAITS, 1);
     fence || MUTANT == NO_WAITER_FENCE;
     idle = idle && (!load(ROOM) || MUTANT == NO_ROOM_RESCAN)
  :: else
  fi;
  if
  :: MUTANT == DRAIN_AFTER_ARMING -> notified()
  :: else
  fi
}

active proctype Worker() {
  byte armings, bits, hot, cooling, pending;
  bool idle, returned;
  byte heatings = (SCENE == HOT_RING -> 2 : 0);
  do
  :: do
     :: poll();
        if
        :: skip
        :: break
        fi
     od;
     arm();
     do
     :: !idle -> break
     :: idle && (doorbells & OPEN) -> notified(); break
     :: idle && cooling -> end_grace(); idle = (pending == 0)
     :: idle && !returned -> returned = true; break  /* The application polls again. */
     :: !returned -> returned = true                 /* Or it never does. */
     od;
     atomic { idle = false; store(ARMED, 0) }
  od
}

init {
  start_draining();
  timeout;  /* The worker is asleep, and nothing is left to wake it. */
  assert(frames_read[SENDER] == memory[WRITTEN(SENDER)]);
  assert(frames_read[OTHER] == memory[WRITTEN(OTHER)] || SCENE == SHUT_LINK);
  assert(!wants_room)
}
