# Searches one Spin model, and fails unless the outcome is the expected one.
#   cmake -DMODEL=file -DDEFINES=A=1,B=2 -DWORK=folder [-DVIOLATES=regex] -P check.cmake
# With VIOLATES, a matching assertion must fail. Without, a complete search must find nothing.
cmake_minimum_required(VERSION 3.25)

find_program(spin spin)
find_program(gcc gcc)  # Spin runs it by this name to preprocess.
if(NOT spin OR NOT gcc)
  message("skipped: checking a model needs spin and gcc")
  return()
endif()

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${WORK}
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${ARGN}: ${status}\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

file(REMOVE_RECURSE ${WORK})
file(MAKE_DIRECTORY ${WORK})
string(REPLACE "," ";" defines "${DEFINES}")
list(TRANSFORM defines PREPEND -D)
# A mutant's search ends early, so there the compiler's time counts for more.
set(optimise -O1)
if(VIOLATES)
  set(optimise -O0)
endif()

run(${spin} ${defines} -a ${MODEL})
run(${gcc} ${optimise} -w -DSAFETY -DMEMLIM=1024 -o pan pan.c)
# -E: the models check for deadlock themselves, as some of their processes never end.
run(${WORK}/pan -E -n -w22)
message("${output}")

if(VIOLATES)
  if(NOT output MATCHES "pan:1: assertion violated [^\n]*${VIOLATES}")
    message(FATAL_ERROR "expected a counterexample to an assertion on ${VIOLATES}")
  endif()
elseif(NOT output MATCHES "errors: 0\n")
  list(JOIN defines " " flags)
  cmake_path(GET MODEL FILENAME name)
  message(FATAL_ERROR "found a counterexample. To see it:\n"
    "  spin ${flags} -p -k ${WORK}/${name}.trail ${MODEL}")
elseif(output MATCHES "Search not completed|max search depth too small|out of memory")
  message(FATAL_ERROR "the search was incomplete")
endif()
