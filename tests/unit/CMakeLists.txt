headway_test_suite(unit engine_test.cpp ring_test.cpp)
target_link_libraries(unit_tests PRIVATE headway_objects)
