find_package(PkgConfig REQUIRED)
pkg_check_modules(headway_sodium REQUIRED IMPORTED_TARGET libsodium)

foreach(example hello transfer)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE headway::headway)
  set_target_properties(${example} PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${BUILD_TESTING}>>)
  headway_warnings(${example})
endforeach()

target_link_libraries(transfer PRIVATE PkgConfig::headway_sodium)
