#include "wait_descriptor.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include "boundary.hpp"

namespace headway::libfabric {

WaitDescriptor::WaitDescriptor(fi_wait_obj kind) : kind_(kind) {
  if (kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_YIELD) return;
  if (kind != FI_WAIT_FD) refuse(FI_ENOSYS, "the only wait object is FI_WAIT_FD");
  descriptor_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (descriptor_ < 0) throw std::system_error(errno, std::system_category(), "eventfd");
}

WaitDescriptor::~WaitDescriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

void WaitDescriptor::require() const {
  if (descriptor_ < 0) refuse(FI_EINVAL, "the object was not opened with FI_WAIT_FD");
}

void WaitDescriptor::raise() const noexcept {
  if (descriptor_ >= 0) eventfd_write(descriptor_, 1);
}

void WaitDescriptor::clear() const noexcept {
  eventfd_t count = 0;
  if (descriptor_ >= 0) eventfd_read(descriptor_, &count);
}

int WaitDescriptor::control(int command, void* argument) const {
  switch (command) {
    case FI_GETWAITOBJ: required(static_cast<fi_wait_obj*>(argument)) = kind_; return 0;
    case FI_GETWAIT:
      if (descriptor_ < 0) return -FI_ENODATA;
      required(static_cast<int*>(argument)) = descriptor_;
      return 0;
    default: return -FI_ENOSYS;
  }
}

}  // namespace headway::libfabric
