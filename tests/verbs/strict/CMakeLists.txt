# A program that links this has the layer between Headway and libibverbs. See strict.hpp.
add_library(strict_verbs OBJECT controls.cpp data_path.cpp devices.cpp events.cpp interpose.cpp
  manager.cpp memory.cpp queues.cpp state.cpp)
target_include_directories(strict_verbs PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(strict_verbs SYSTEM PUBLIC
  ${HEADWAY_VERBS_HEADERS} ${HEADWAY_RDMACM_HEADERS})
target_link_libraries(strict_verbs PUBLIC ${CMAKE_DL_LIBS})
headway_warnings(strict_verbs)
headway_test_unity(strict_verbs)
# The file says why.
set_source_files_properties(interpose.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all"
  SKIP_UNITY_BUILD_INCLUSION ON)
