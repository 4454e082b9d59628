#include "memory_region.hpp"

#include <vector>

#include "domain.hpp"
#include "offer.hpp"

namespace headway::libfabric {
namespace {

Rights rights_for(std::uint64_t access) noexcept {
  return ((access & FI_REMOTE_READ) != 0 ? Rights::read : Rights::none) |
         ((access & FI_REMOTE_WRITE) != 0 ? Rights::write | Rights::atomic : Rights::none);
}

// Local buffers need no registration, so one without remote access holds nothing, not even its key.
class MemoryRegion final : public Object<fid_mr> {
 public:
  MemoryRegion(Domain& domain, const fi_mr_attr& attributes)
      : Object(std::type_identity<MemoryRegion>{}, FI_CLASS_MR, attributes.context),
        domain_(domain) {
    key = attributes.requested_key;
    if (const Rights rights = rights_for(attributes.access); rights != Rights::none) {
      std::vector<ReceiveBuffer> buffers;
      for (const iovec& piece : std::span(attributes.mr_iov, attributes.iov_count)) {
        buffers.emplace_back(static_cast<std::byte*>(piece.iov_base), piece.iov_len);
      }
      region_ = domain.worker().register_buffers(buffers, {.rights = rights, .key = key});
    }
    domain.note_registered(*this);
  }

  int control(int command, void* /*argument*/) {
    return command == FI_ENABLE || command == FI_REFRESH ? 0 : -FI_ENOSYS;
  }

 private:
  Use<Domain> domain_;
  Region region_;
};

int register_described(fid* handle, const fi_mr_attr* given, std::uint64_t flags, fid_mr** result) {
  auto& domain = object_of<Domain>(handle);
  const fi_mr_attr& attributes = required(given);
  allow_flags(flags, 0);
  allow_flags(attributes.access, offer::message_directions | offer::access_directions);
  if (attributes.iov_count > offer::most_region_pieces) {
    refuse(FI_EINVAL, "a region has {} buffers, and the most is {}", attributes.iov_count,
           offer::most_region_pieces);
  }
  if (attributes.iov_count > 0) required(attributes.mr_iov);
  if (attributes.offset != 0) refuse(FI_EINVAL, "a region's offset must be zero");
  // A program of an earlier version has no such fields. `iface` counts only with FI_HMEM.
  if (domain.fabric().has_long_structures() && attributes.auth_key_size != 0) {
    refuse(FI_EINVAL, "authorisation keys are not supported");
  }
  return open_object<MemoryRegion>(result, domain, attributes);
}

int register_pieces(fid* handle, const iovec* pieces, std::size_t count, std::uint64_t access,
                    std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr** result,
                    void* context) {
  const fi_mr_attr attributes{pieces, count, access, offset, key, context};
  return register_described(handle, &attributes, flags, result);
}

int register_whole(fid* handle, const void* buffer, std::size_t size, std::uint64_t access,
                   std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr** result,
                   void* context) {
  const iovec whole{const_cast<void*>(buffer), size};
  return register_pieces(handle, &whole, 1, access, offset, key, flags, result, context);
}

}  // namespace

fi_ops_mr& registration_table() noexcept {
  static constinit fi_ops_mr table{.size = sizeof table,
                                   .reg = slot<register_whole>,
                                   .regv = slot<register_pieces>,
                                   .regattr = slot<register_described>};
  return table;
}

}  // namespace headway::libfabric
