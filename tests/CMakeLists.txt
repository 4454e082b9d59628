find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(support)
foreach(suite IN ITEMS unit settings engine conformance connecting verbs property model cli mpi package)
  add_subdirectory(${suite})
endforeach()
