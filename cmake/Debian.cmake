# `cpack` in the build directory makes one .deb of the installed tree.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The Headway authors")
set(CPACK_PACKAGE_DESCRIPTION
  "Messages and memory access between processes, over shared memory, RDMA and\n\
TCP. This package holds the libraries, their headers, the libfabric provider\n\
and the headway program.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# The static library and the pkg-config file refer to it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libsodium-dev)

include(CPack)
