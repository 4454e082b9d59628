# Compiler flags. Nothing here reaches a project that links or embeds Headway.

include(CheckIPOSupported)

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

# Optimises across the files of `objects` when they are linked into `shared`. The objects carry
# machine code too, so that `archive` and the tests link without that step. This needs GCC.
function(headway_optimise_at_link_time objects shared archive)
  if(NOT HEADWAY_LTO OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR NOT CMAKE_OBJCOPY)
    return()
  endif()
  check_ipo_supported(RESULT supported LANGUAGES CXX)
  if(NOT supported)
    return()
  endif()
  set(optimised "$<CONFIG:Release,RelWithDebInfo>")
  target_compile_options(${objects} PRIVATE "$<${optimised}:-flto=auto;-ffat-lto-objects>")
  target_link_options(${objects} INTERFACE -fno-lto)
  target_link_options(${shared} PRIVATE "$<${optimised}:-flto=auto>")
  # Another release of GCC would refuse the archive on meeting this one's bytecode.
  add_custom_command(TARGET ${archive} POST_BUILD VERBATIM
    COMMAND ${CMAKE_OBJCOPY} --remove-section=.gnu.lto_* --remove-section=.gnu.debuglto_*
      $<TARGET_FILE:${archive}>)
endfunction()
