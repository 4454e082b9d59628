if(NOT TARGET headway_provider)
  return()
endif()

set(tests address_test.cpp atomic_test.cpp ending_test.cpp getinfo_test.cpp matching_test.cpp
  message_test.cpp object_test.cpp queue_test.cpp rma_test.cpp thread_test.cpp)
headway_test_program(provider_tests check.cpp objects.cpp traffic.cpp ${tests})
# The library is for the support code alone: the tests know only libfabric.
target_link_libraries(provider_tests PRIVATE
  PkgConfig::headway_libfabric headway::headway ${CMAKE_DL_LIBS})
target_compile_definitions(provider_tests PRIVATE
  "PROVIDER_DIRECTORY=\"$<TARGET_FILE_DIR:headway_provider>\"")
set_target_properties(provider_tests PROPERTIES
  UNITY_BUILD ${HEADWAY_UNITY} UNITY_BUILD_BATCH_SIZE 0)
# Checks in the test bodies would add a third to the time to compile. The provider keeps its own.
target_compile_options(provider_tests PRIVATE -fno-sanitize=undefined)
add_dependencies(provider_tests headway_provider)

function(headway_provider_test name filter)
  add_test(NAME provider.${name} COMMAND provider_tests --gtest_filter=${filter})
  set_tests_properties(provider.${name} PROPERTIES LABELS mpi TIMEOUT 300 ENVIRONMENT "${ARGN}"
    SKIP_REGULAR_EXPRESSION "cannot make a network namespace")
endfunction()

# Loading libfabric takes longer than most cases do, so CTest gets the suites of a file as one test.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tests})
foreach(file IN LISTS tests)
  file(STRINGS ${file} suites REGEX "^TEST(_F|_P)?\\(")
  list(TRANSFORM suites REPLACE "^[A-Z_]+\\(([A-Za-z]+),.*" "\\1.*")
  list(REMOVE_DUPLICATES suites)
  list(JOIN suites ":" filter)
  string(REPLACE "_test.cpp" "" name ${file})
  headway_provider_test(${name} ${filter})
endforeach()

# The same binaries under the libfabric of each further MPI. Not with a sanitizer, whose runtime
# the prefix might replace too.
string(REPLACE ":" ";" prefixes "$ENV{TEST_MPI_PREFIXES}")
foreach(prefix IN LISTS prefixes)
  if(EXISTS ${prefix}/lib/libfabric.so.1 AND NOT HEADWAY_SANITIZE)
    cmake_path(GET prefix FILENAME name)
    headway_provider_test(under_${name} * LD_LIBRARY_PATH=${prefix}/lib)
  endif()
endforeach()
