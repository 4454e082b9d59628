if(NOT TARGET headway_provider)
  return()
endif()

add_subdirectory(provider)

# An instrumented provider cannot be loaded into a program that is not.
if(HEADWAY_SANITIZE OR NOT HEADWAY_PROGRAM)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)
set(environment "PROGRAMS=$<TARGET_FILE_DIR:headway_program>")

# This is for the system's Open MPI. The tests themselves build for those in TEST_MPI_PREFIXES.
find_package(PkgConfig REQUIRED)
pkg_check_modules(headway_openmpi QUIET IMPORTED_TARGET ompi-c)
if(headway_openmpi_FOUND)
  find_package(Threads REQUIRED)
  function(headway_mpi_program target)
    add_executable(${target} ${ARGN})
    target_link_libraries(${target} PRIVATE PkgConfig::headway_openmpi Threads::Threads)
    target_compile_definitions(${target} PRIVATE OMPI_SKIP_MPICXX)
    target_compile_options(${target} PRIVATE -Og)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${HEADWAY_UNITY} UNITY_BUILD_BATCH_SIZE 0)
    headway_warnings(${target})
  endfunction()

  set(sources collectives communicators errors harness main matching modes one_sided probes
    progress threads types window)
  list(TRANSFORM sources REPLACE ".+" "scenarios/\\0.cpp")
  headway_mpi_program(mpi_scenarios ${sources})
  list(APPEND environment "MPI_SCENARIOS=$<TARGET_FILE:mpi_scenarios>")
  add_dependencies(verbs-programs headway_program headway_provider mpi_scenarios)

  # Only so that lint knows its flags: launch_test.py builds it for each MPI.
  headway_mpi_program(mpi_lost_rank EXCLUDE_FROM_ALL lost_rank.cpp)
endif()

foreach(script launch_test.py packaged_test.py scenarios_test.py tools_test.py)
  headway_python_tests(${script} mpi ${environment})
endforeach()
get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 3600)
