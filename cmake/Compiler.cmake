# Compiler flags. Nothing here reaches a project that links or embeds Headway.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

if(HEADWAY_SANITIZE)
  add_compile_options(-fsanitize=${HEADWAY_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HEADWAY_SANITIZE})
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()

# Gives one of our own targets the project's warnings.
function(headway_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wshadow
    $<$<BOOL:${HEADWAY_WERROR}>:-Werror>)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    return()
  endif()
  if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 sees overlapping copies in plain std::string concatenation.
    target_compile_options(${target} PRIVATE -Wno-restrict)
  endif()
  if(HEADWAY_SANITIZE)
    # Instrumentation misleads the first; the second objects to every fence.
    target_compile_options(${target} PRIVATE -Wno-maybe-uninitialized -Wno-tsan)
  endif()
endfunction()
