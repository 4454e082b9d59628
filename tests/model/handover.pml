/* Handover and Context (src/engine/), with two calling threads and the engine. Checks that one
 * thread at a time holds the context, that every call returns, and that every event runs.
 *
 * Left out: tasks, and the futex under the mutex. -DMUTANT=NAME removes one safeguard. */

#define THREADS 3
#define ENGINE 2
#define NOBODY 0
#define ME (_pid + 1)

#define FAVOURED 0
#define INSIDE(caller) (caller)
#define MUTEX 3
#define WORDS 4

mtype = {
  NONE, NO_MEMBARRIER, NO_ENTRY_RECHECK, NO_ENTRY_CATCH_UP, NO_LEAVE_RECHECK, NO_UNLOCK_FENCE,
  NO_UNLOCK_RECHECK, FORGET_REVOKED, CATCH_UP_ONLY_TRIES, DEPARTURES_READ_LATE
};

#include "tso.pml"

bool missed;      /* Changed only under a mutex of its own, so never buffered. */
byte departures;  /* Changed only by a locked instruction. */
byte revoked;     /* Under the mutex. */

byte holders, finished;  /* For the checks alone. */

/* Handover. Each step that can fail leaves its result in `ok`. */

inline revoke() {
  if
  :: load(FAVOURED) != NOBODY ->
     revoked = load(FAVOURED);
     store(FAVOURED, NOBODY);
     if
     :: revoked != ME && MUTANT != NO_MEMBARRIER -> fence; drained(0); drained(1)
     :: else
     fi
  :: else
  fi;
  atomic {
    ok = (revoked == NOBODY || !load(INSIDE(revoked)));
    if
    :: ok || MUTANT == FORGET_REVOKED -> revoked = NOBODY
    :: else
    fi
  }
}

inline release_mutex() {
  if
  :: MUTANT == NO_UNLOCK_FENCE -> store(MUTEX, 0)
  :: else -> atomic { fence; memory[MUTEX] = 0 }
  fi
}

inline lock() {
  atomic { fence && !memory[MUTEX]; memory[MUTEX] = 1 };
  do
  :: seen = departures;
     revoke();
     if
     :: ok -> break
     :: !ok && MUTANT == DEPARTURES_READ_LATE -> seen = departures
     :: else
     fi;
     departures != seen
  od;
  seen = 0
}

inline try_lock() {
  atomic { fence; ok = !memory[MUTEX]; memory[MUTEX] = 1 };
  if
  :: ok ->
     revoke();
     if
     :: !ok -> release_mutex()
     :: else
     fi
  :: else
  fi
}

/* Context */

inline hold() { atomic { holders++; assert(holders == 1) } }

/* Any thread that has the lock comes here, so this is also where it counts as a holder. */
inline unlock() {
  do
  :: hold();
     atomic { missed = false; holders-- };
     release_mutex();
     if
     :: missed && MUTANT != NO_UNLOCK_RECHECK -> try_lock()
     :: else -> ok = false
     fi;
     if
     :: !ok -> break
     :: else
     fi
  od
}

inline catch_up() {
  atomic { fence; departures++ };
  if
  :: MUTANT == CATCH_UP_ONLY_TRIES -> try_lock()
  :: else -> lock()
  fi;
  if
  :: ok -> unlock()
  :: else
  fi
}

inline try_enter_favoured() {
  if
  :: load(FAVOURED) == ME ->
     store(INSIDE(ME), 1);
     if
     :: load(FAVOURED) == ME || MUTANT == NO_ENTRY_RECHECK -> goto entered
     :: else ->
        store(INSIDE(ME), 0);
        if
        :: MUTANT != NO_ENTRY_CATCH_UP -> catch_up()
        :: else
        fi
     fi
  :: else
  fi
}

inline leave_favoured() {
  store(INSIDE(ME), 0);
  if
  :: load(FAVOURED) != ME && MUTANT != NO_LEAVE_RECHECK -> catch_up()
  :: else
  fi
}

active [2] proctype Caller() {
  bool ok;
  byte seen, calls;
  for (calls : 1 .. 2) {
    try_enter_favoured();
    if
    :: lock()
    :: try_lock()  /* A poll does not wait. */
    fi;
    if
    :: ok ->
       if
       :: store(FAVOURED, ME)  /* Any call may complete the run that wins the favour. */
       :: skip
       fi;
       unlock()
    :: else
    fi;
    goto returned;
entered:
    hold();
    holders--;
    leave_favoured();
returned:
    ok = false
  };
  finished++
}

active proctype Engine() {
  bool ok;
  byte events;
  for (events : 1 .. 2) {
    atomic { fence; missed = true };
    try_lock();
    if
    :: ok -> unlock()
    :: else
    fi
  };
  finished++
}

init {
  start_draining();
  timeout;  /* Nothing else can move. */
  assert(finished == THREADS);
  assert(!missed)
}
