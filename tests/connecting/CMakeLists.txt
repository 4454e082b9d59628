headway_test_suite(connecting access_test.cpp bad_input_test.cpp corrupt_frame_test.cpp
  extension_test.cpp fixture.cpp handshake_test.cpp wire.cpp)
target_link_libraries(connecting_tests PRIVATE headway::headway)
