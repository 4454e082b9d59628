find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(support)
foreach(suite IN ITEMS unit settings conformance connecting property model cli package)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${suite}/CMakeLists.txt)
    add_subdirectory(${suite})
  endif()
endforeach()
