find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

add_executable(headway_program main.cpp)
set_target_properties(headway_program PROPERTIES OUTPUT_NAME headway)
target_link_libraries(headway_program PRIVATE
  headway::headway CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json)
headway_warnings(headway_program)
