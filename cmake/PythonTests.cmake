find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# Makes a CTest test of each `test_` method in `script`, a unittest file with one class. The other
# arguments are NAME=VALUE pairs for its environment.
function(headway_python_tests script label)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(STRINGS ${path} class REGEX "^class .*TestCase")
  string(REGEX REPLACE "^class ([A-Za-z]+).*" "\\1" class "${class}")
  file(STRINGS ${path} methods REGEX "^    def test_")
  list(TRANSFORM methods REPLACE "^    def test_([a-z0-9_]+).*" "\\1")
  foreach(method IN LISTS methods)
    add_test(NAME ${class}.${method} COMMAND Python3::Interpreter -B ${path} ${class}.test_${method})
    set_tests_properties(${class}.${method} PROPERTIES LABELS ${label} ENVIRONMENT "${ARGN}")
  endforeach()
endfunction()
