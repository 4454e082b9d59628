cmake_minimum_required(VERSION 3.25)
project(headway VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Cluster messaging that keeps moving while the program computes")

include(GNUInstallDirs)
include(cmake/Options.cmake)
include(cmake/Compiler.cmake)

add_subdirectory(src)

if(HEADWAY_INSTALL)
  include(cmake/Install.cmake)
endif()

# A project that embeds Headway has a BUILD_TESTING of its own, which is not about our tests.
if(PROJECT_IS_TOP_LEVEL)
  if(BUILD_TESTING)
    enable_testing()
    foreach(part examples tests bench)
      if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
        add_subdirectory(${part})
      endif()
    endforeach()
  endif()
endif()
