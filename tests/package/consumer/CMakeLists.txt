# A user's project. It sets no language standard: linking Headway must be enough.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
include(CTest)

if(HEADWAY_URL)
  include(FetchContent)
  FetchContent_Declare(headway GIT_REPOSITORY ${HEADWAY_URL} GIT_TAG main)
  FetchContent_MakeAvailable(headway)
else()
  find_package(headway REQUIRED)
endif()

add_executable(shared hello.cpp)
target_link_libraries(shared PRIVATE headway::headway)

add_executable(static hello.cpp)
target_link_libraries(static PRIVATE headway::headway_static)
