function(add_search name model defines violates)
  add_test(NAME model.${name}
    COMMAND ${CMAKE_COMMAND} -DMODEL=${CMAKE_CURRENT_SOURCE_DIR}/${model}.pml -DDEFINES=${defines}
      -DVIOLATES=${violates} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name}
      -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
  set_tests_properties(model.${name} PROPERTIES
    LABELS model SKIP_REGULAR_EXPRESSION "skipped: " TIMEOUT 300)
endfunction()

# The last argument is the variable whose assertion the mutant must break.
function(handover scene mutant violates)
  add_search(handover.${scene}.${mutant} handover SCENE=${scene},MUTANT=${mutant} "${violates}")
endfunction()

function(doorbell scene mutant violates)
  add_search(doorbell.${scene}.${mutant} doorbell SCENE=${scene},MUTANT=${mutant} "${violates}")
endfunction()

# A safeguard that both scenes share is removed in only one.
handover(SHORT NONE "")
handover(SHORT NO_MEMBARRIER holders)
handover(SHORT NO_ENTRY_RECHECK holders)
handover(SHORT NO_ENTRY_DEPARTURE finished)
handover(SHORT NO_LEAVE_RECHECK finished)
handover(SHORT LOCK_READS_DEPARTURES_LATE finished)
handover(SHORT NO_UNLOCK_FENCE missed)
handover(SHORT NO_UNLOCK_RECHECK missed)
handover(SHORT NO_REVISIT missed)

handover(LONG NONE "")
handover(LONG FORGET_REVOKED holders)
handover(LONG NO_LEAVE_CATCH_UP missed)
handover(LONG NO_DEPARTURE_RECHECK missed)
handover(LONG TRY_READS_DEPARTURES_LATE missed)

doorbell(HOT_RING NONE "")
doorbell(HOT_RING NO_COOL_FENCE frames_read)
doorbell(HOT_RING NO_GRACE_PERIOD frames_read)
doorbell(HOT_RING NO_GRACE_RESCAN frames_read)

doorbell(TWO_WRITERS NONE "")
doorbell(TWO_WRITERS NO_ARM_FENCE frames_read)
doorbell(TWO_WRITERS NO_ARM_RESCAN frames_read)
doorbell(TWO_WRITERS DRAIN_AFTER_ARMING frames_read)
doorbell(TWO_WRITERS NO_NOTIFY_FENCE frames_read)
doorbell(TWO_WRITERS SAME_ARMING frames_read)

doorbell(SHUT_LINK NONE "")
doorbell(SHUT_LINK PEER_DISARMS frames_read)

doorbell(FULL_RING NONE "")
doorbell(FULL_RING NO_WAITER_FENCE wants_room)
doorbell(FULL_RING NO_READER_FENCE wants_room)
doorbell(FULL_RING NO_ROOM_RESCAN wants_room)
