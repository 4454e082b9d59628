if(NOT HEADWAY_PROGRAM)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)

add_executable(cli_tests perf_test.cpp)
target_link_libraries(cli_tests PRIVATE headway_perf GTest::gmock GTest::gtest_main)
headway_warnings(cli_tests)
gtest_discover_tests(cli_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS cli)

foreach(script examples_test.py info_test.py perf_test.py)
  headway_python_tests(${script} cli "PROGRAMS=$<TARGET_FILE_DIR:headway_program>")
endforeach()

file(RELATIVE_PATH libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
headway_python_tests(run_test.py cli "PROGRAMS=$<TARGET_FILE_DIR:headway_program>" LIBDIR=${libdir})
