find_package(rapidcheck REQUIRED)

headway_test_suite(property matching_test.cpp)
target_link_libraries(property_tests PRIVATE headway::headway rapidcheck)
