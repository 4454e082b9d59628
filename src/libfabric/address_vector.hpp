#pragma once

#include <atomic>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "domain.hpp"
#include "names.hpp"

namespace headway::libfabric {

// Maps and tables alike give indexes. Changes are made under the router's lock.
class AddressVector final : public Object<fid_av> {
 public:
  struct Destination {
    Peer peer;  // Empty if the index is free.
    Extension part;
  };

  AddressVector(Domain& domain, fi_av_attr& attributes, void* context);

  [[nodiscard]] Domain& domain() const noexcept { return *domain_; }

  // Needs no lock. Throws if there is no such address.
  [[nodiscard]] const Destination& at(fi_addr_t address) const {
    // Partner: the store in `add`, which follows that of a table that is long enough.
    if (address < size_.load(std::memory_order_acquire)) [[likely]] {
      const Destination& found = table_.load(std::memory_order_acquire)[address];
      if (found.peer) [[likely]] {
        return found;
      }
    }
    refuse(FI_EINVAL, "the address vector has no address {}", address);
  }

  // With the lock held. FI_ADDR_NOTAVAIL if that endpoint was not inserted.
  [[nodiscard]] fi_addr_t find(Peer peer, EndpointId endpoint) noexcept {
    if (const Source source{peer, endpoint}; source != last_source_) {
      const auto found = by_source_.lower_bound(source);
      const bool known = found != by_source_.end() && found->first == source;
      last_found_ = known ? found->second : FI_ADDR_NOTAVAIL;
      last_source_ = source;
    }
    return last_found_;
  }

 private:
  using Source = std::pair<Peer, EndpointId>;

  int insert(const void* addresses, std::size_t count, fi_addr_t* results, std::uint64_t flags,
             void* context);
  int insert_service(const char* node, const char* service, fi_addr_t* result, std::uint64_t flags,
                     void* context);
  int insert_symmetric(const char* node, std::size_t nodes, const char* service,
                       std::size_t services, fi_addr_t* results, std::uint64_t flags,
                       void* context);
  int remove(fi_addr_t* addresses, std::size_t count, std::uint64_t flags);
  int look_up(fi_addr_t address, void* buffer, std::size_t* size);
  const char* print(const void* address, char* buffer, std::size_t* size);

  template <class NameOf>
  int insert_each(std::size_t count, fi_addr_t* results, std::uint64_t flags, void* context,
                  NameOf name_of);
  fi_addr_t add(const Address& name);
  void forget_last_source() noexcept;

  Use<Domain> domain_;
  std::atomic<std::size_t> size_{0};
  std::atomic<const Destination*> table_{nullptr};
  // The last is the table. The others stay, since a reader may still be in one.
  std::vector<std::vector<Destination>> tables_;
  std::vector<Address> names_;
  std::set<fi_addr_t> free_;
  std::multimap<Source, fi_addr_t> by_source_;
  Source last_source_;
  fi_addr_t last_found_ = FI_ADDR_NOTAVAIL;
};

}  // namespace headway::libfabric
