#pragma once

#include <rdma/fi_eq.h>

namespace headway::libfabric {

// The wait object of a queue or counter. Every kind can be waited for by a call, so only FI_WAIT_FD
// needs anything.
class WaitDescriptor {
 public:
  // Throws if the kind is not supported.
  explicit WaitDescriptor(fi_wait_obj kind);
  WaitDescriptor(const WaitDescriptor&) = delete;
  WaitDescriptor& operator=(const WaitDescriptor&) = delete;
  ~WaitDescriptor();

  // Throws unless there is a descriptor.
  void require() const;
  void raise() const noexcept;
  void clear() const noexcept;
  // For fi_control.
  int control(int command, void* argument) const;

 private:
  fi_wait_obj kind_;
  int descriptor_ = -1;
};

}  // namespace headway::libfabric
