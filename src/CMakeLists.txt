include(GenerateExportHeader)
include(sources.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

add_library(headway_objects OBJECT ${headway_sources})
set_target_properties(headway_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_definitions(headway_objects PRIVATE headway_EXPORTS
  HEADWAY_VERSION="${PROJECT_VERSION}")
target_include_directories(headway_objects PUBLIC
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(headway_objects PUBLIC Threads::Threads PkgConfig::sodium fmt::fmt-header-only)
headway_warnings(headway_objects)

add_library(headway SHARED $<TARGET_OBJECTS:headway_objects>)
add_library(headway::headway ALIAS headway)
target_include_directories(headway PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include)
target_link_libraries(headway PRIVATE Threads::Threads PkgConfig::sodium)
generate_export_header(headway EXPORT_FILE_NAME ${PROJECT_BINARY_DIR}/include/headway/export.hpp)
