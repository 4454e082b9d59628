# A plain program cannot link a sanitized library.
if(HEADWAY_SANITIZE OR NOT HEADWAY_INSTALL OR NOT HEADWAY_PROGRAM)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)

headway_python_tests(package_test.py package "BUILD=${PROJECT_BINARY_DIR}"
  "CXX=${CMAKE_CXX_COMPILER}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}" "VERSION=${PROJECT_VERSION}")
