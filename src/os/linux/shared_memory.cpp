#include "os/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "os/linux/errors.hpp"
#include "os/linux/fork_lock.hpp"

namespace headway::os {

Handle make_shared_memory(std::size_t size) {
  Handle memory = Handle::make("cannot make shared memory", [] {
    return memfd_create("headway", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  });
  require(ftruncate(memory.native(), static_cast<off_t>(size)) == 0, "cannot size shared memory");
  require(fcntl(memory.native(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0,
          "cannot seal shared memory");
  return memory;
}

Mapping::Mapping(const Handle& memory, std::size_t size) {
  struct stat status {};
  const int seals = fcntl(memory.native(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(memory.native(), &status) != 0 ||
      std::cmp_not_equal(status.st_size, size)) {
    throw base::failure(Errc::protocol_violation, "shared memory is not sealed at {} bytes", size);
  }
  const auto lock = hold_off_fork();
  auto* const address = static_cast<std::byte*>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory.native(), 0));
  require(address != MAP_FAILED, "cannot map shared memory");
  madvise(address, size, MADV_DONTFORK);
  bytes_ = {address, size};
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace headway::os
