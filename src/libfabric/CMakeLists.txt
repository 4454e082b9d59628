add_library(headway_provider MODULE
  address_vector.cpp
  atomics.cpp
  boundary.cpp
  completion_queue.cpp
  counter.cpp
  domain.cpp
  endpoint.cpp
  event_queue.cpp
  fabric.cpp
  hints.cpp
  idling.cpp
  info.cpp
  memory_region.cpp
  messages.cpp
  names.cpp
  provider.cpp
  receiver.cpp
  report.cpp
  rma.cpp
  router.cpp
  routing.cpp
  wait_descriptor.cpp)
# One unit, so that a call's path through the provider is inlined.
set_target_properties(headway_provider PROPERTIES OUTPUT_NAME headway-fi
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/libfabric
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
  UNITY_BUILD ${HEADWAY_UNITY} UNITY_BUILD_BATCH_SIZE 0
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_definitions(headway_provider PRIVATE
  HEADWAY_VERSION_MAJOR=${PROJECT_VERSION_MAJOR} HEADWAY_VERSION_MINOR=${PROJECT_VERSION_MINOR})
# Joining the loads of fields that were just stored one by one makes them wait for those stores.
target_compile_options(headway_provider PRIVATE
  -fno-plt -ftls-model=initial-exec -fno-tree-slp-vectorize)
headway_warnings(headway_provider)
# libfabric's structures have fields that are best left zero.
target_compile_options(headway_provider PRIVATE -Wno-missing-field-initializers)
target_link_libraries(headway_provider PRIVATE
  headway::headway PkgConfig::headway_libfabric fmt::fmt-header-only)
target_link_options(headway_provider PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
