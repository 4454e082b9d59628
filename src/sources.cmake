# The library's sources, from the lowest layer up.
set(headway_sources
  base/error.cpp
  base/log.cpp
)
