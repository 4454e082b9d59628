#include "address_vector.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <string>

namespace headway::libfabric {
namespace {

// Counts on from the number at the end of `text`, keeping its width: node08, node09, node10.
std::string counted_on(std::string_view text, std::size_t steps) {
  if (steps == 0) return std::string(text);
  const std::size_t start = text.find_last_not_of("0123456789") + 1;
  std::size_t number = 0;
  if (std::from_chars(text.data() + start, text.data() + text.size(), number).ec != std::errc{}) {
    refuse(FI_EINVAL, "{:?} does not end in a number to count on from", text);
  }
  return fmt::format("{}{:0{}}", text.substr(0, start), number + steps, text.size() - start);
}

}  // namespace

AddressVector::AddressVector(Domain& domain, fi_av_attr& attributes, void* context)
    : Object(std::type_identity<AddressVector>{}, FI_CLASS_AV, context), domain_(domain) {
  static constinit fi_ops_av table{.size = sizeof table,
                                   .insert = slot<&AddressVector::insert>,
                                   .insertsvc = slot<&AddressVector::insert_service>,
                                   .insertsym = slot<&AddressVector::insert_symmetric>,
                                   .remove = slot<&AddressVector::remove>,
                                   .lookup = slot<&AddressVector::look_up>,
                                   .straddr = slot<&AddressVector::print>,
                                   .av_set = unsupported};
  if (attributes.name != nullptr || (attributes.flags & (FI_EVENT | FI_READ)) != 0 ||
      attributes.rx_ctx_bits != 0) {
    refuse(FI_ENOSYS,
           "an address vector cannot be shared or asynchronous, or name receive contexts");
  }
  allow_flags(attributes.flags, FI_SYMMETRIC);
  if (attributes.type > FI_AV_TABLE) refuse(FI_EINVAL, "the type of the address vector is unknown");
  if (attributes.type == FI_AV_UNSPEC) {
    attributes.type = domain.address_type() == FI_AV_MAP ? FI_AV_MAP : FI_AV_TABLE;
  }
  ops = &table;
}

fi_addr_t AddressVector::add(const Address& name) {
  const Destination destination{domain_->worker().connect(name), Extension::of(name)};
  const std::scoped_lock held(domain_->router().lock());
  const fi_addr_t address = free_.empty() ? size_.load() : *free_.begin();
  if (tables_.empty() || address == tables_.back().size()) {
    std::vector<Destination> longer(std::max<std::size_t>(2 * address, 16));
    std::copy_n(table_.load(), address, longer.begin());
    names_.resize(longer.size());
    table_ = tables_.emplace_back(std::move(longer)).data();
  }
  by_source_.emplace(Source{destination.peer, destination.part.endpoint}, address);
  forget_last_source();
  free_.erase(address);
  names_[address] = name;
  tables_.back()[address] = destination;
  size_ = std::max(size_.load(), address + 1);
  return address;
}

void AddressVector::forget_last_source() noexcept {
  last_source_ = {};
  last_found_ = FI_ADDR_NOTAVAIL;
}

template <class NameOf>
int AddressVector::insert_each(std::size_t count, fi_addr_t* results, std::uint64_t flags,
                               void* context, NameOf name_of) {
  allow_flags(flags, FI_MORE | FI_SYNC_ERR);
  int* const errors = (flags & FI_SYNC_ERR) != 0 ? &required(static_cast<int*>(context)) : nullptr;
  int inserted = 0;
  for (std::size_t index = 0; index < count; ++index) {
    fi_addr_t address = FI_ADDR_NOTAVAIL;
    int error = 0;
    try {
      address = add(name_of(index));
      ++inserted;
    } catch (...) {
      error = -current_code();
    }
    if (results != nullptr) results[index] = address;
    if (errors != nullptr) errors[index] = error;
  }
  return inserted;
}

int AddressVector::insert(const void* addresses, std::size_t count, fi_addr_t* results,
                          std::uint64_t flags, void* context) {
  const auto* const bytes = static_cast<const std::byte*>(addresses);
  if (count > 0) required(bytes);
  return insert_each(count, results, flags, context, [bytes](std::size_t index) {
    return name_at(raw_address(bytes + index * Address::size));
  });
}

int AddressVector::insert_service(const char* node, const char* service, fi_addr_t* result,
                                  std::uint64_t flags, void* context) {
  return insert_symmetric(node, 1, service, 1, result, flags, context);
}

int AddressVector::insert_symmetric(const char* node, std::size_t nodes, const char* service,
                                    std::size_t services, fi_addr_t* results, std::uint64_t flags,
                                    void* context) {
  required(node);
  required(service);
  return insert_each(nodes * services, results, flags, context, [=](std::size_t index) {
    const Locator place =
        locate(counted_on(node, index / services).c_str(),
               counted_on(service, index % services).c_str(), Side::destination, false);
    return name_at(place);
  });
}

// The connection stays: other endpoints may use it, and the peer may still send.
int AddressVector::remove(fi_addr_t* addresses, std::size_t count, std::uint64_t flags) {
  allow_flags(flags, 0);
  if (count > 0) required(addresses);
  const std::scoped_lock held(domain_->router().lock());
  domain_->router().collect();  // While the sources of its messages are known.
  for (const fi_addr_t address : std::span(addresses, count)) {
    const Destination& gone = at(address);
    free_.insert(address);
    auto entry = by_source_.lower_bound({gone.peer, gone.part.endpoint});
    while (entry->second != address) ++entry;
    by_source_.erase(entry);
    forget_last_source();
    tables_.back()[address] = {};
  }
  return 0;
}

int AddressVector::look_up(fi_addr_t address, void* buffer, std::size_t* size) {
  const std::scoped_lock held(domain_->router().lock());
  std::ignore = at(address);
  const std::size_t room = std::min(required(size), Address::size);
  if (room > 0) {
    std::memcpy(&required(static_cast<std::byte*>(buffer)), names_[address].bytes().data(), room);
  }
  *size = Address::size;
  return 0;
}

const char* AddressVector::print(const void* address, char* buffer, std::size_t* size) {
  const std::string text =
      printable(raw_address(&required(static_cast<const std::byte*>(address))));
  copy_text(text, {buffer, required(size)});
  *size = text.size() + 1;
  return buffer;
}

}  // namespace headway::libfabric
