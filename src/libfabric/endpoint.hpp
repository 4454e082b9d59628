#pragma once

#include <optional>
#include <string>

#include "receiver.hpp"

namespace headway::libfabric {

// Our own flags beside libfabric's, for the calls that take none. The first stands for the
// endpoint's. An inject gives an entry only if it fails.
inline constexpr std::uint64_t own_flags = std::uint64_t{1} << 60U;
inline constexpr std::uint64_t silent = std::uint64_t{1} << 61U;
inline constexpr std::uint64_t injected = silent | FI_INJECT;

// A reliable-datagram endpoint. messages.cpp, rma.cpp and atomics.cpp have its transmits.
class Endpoint final : public Receiver {
 public:
  Endpoint(Domain& domain, const fi_info& info, void* context);
  ~Endpoint();

  // The endpoint behind `handle`, if it may now make calls that need these capabilities, which no
  // shared receive context has.
  static Endpoint& able_to(fid_ep* handle, std::uint64_t caps) {
    auto& receiver = object_of<Receiver>(handle);
    receiver.require(caps);
    return static_cast<Endpoint&>(receiver);
  }

  [[nodiscard]] std::uint64_t flags_in_effect(std::uint64_t flags) const noexcept {
    return (flags & own_flags) != 0 ? flags | transmit_flags_.load(std::memory_order_relaxed)
                                    : flags;
  }
  [[nodiscard]] const AddressVector::Destination& destination(fi_addr_t address) const {
    return bindings_.addresses->at(address);
  }
  // The same for an access, which it orders after the earlier ones if that was asked for.
  [[nodiscard]] const AddressVector::Destination& target(fi_addr_t address) const {
    const AddressVector::Destination& found = destination(address);
    if (fences_) found.peer.fence();
    return found;
  }
  [[nodiscard]] Label transmit_label(Kind kind, std::uint64_t flags) const noexcept {
    const bool reported =
        (flags & silent) == 0 && ((flags & FI_COMPLETION) != 0 || !bindings_.transmit.selective);
    return {kind, id(),
            (reported ? unsigned{Label::reported} : 0U) |
                ((flags & FI_INJECT) != 0 ? unsigned{Label::injected} : 0U)};
  }
  // Whether anything comes of its success.
  [[nodiscard]] bool notices(Label label) const noexcept {
    return label.has(Label::reported) || bindings_.counter(label.kind()) != nullptr;
  }

  // Has the router report a transmit's end.
  void follow(Request&& request, Label label, ContextWord context) const {
    if (!notices(label)) return router().add_unnoticed(std::move(request), label, context);
    router().add(std::move(request), label, context);
  }

  int bind(struct fid* other, std::uint64_t flags);
  int control(int command, void* argument);
  int get_name(void* buffer, std::size_t* size);

 private:
  template <class Bound>
  Bound& sibling(struct fid* other, std::size_t fid_class) const;
  void bind_queue(CompletionQueue& queue, std::uint64_t flags);
  void bind_counter(Counter& counter, std::uint64_t flags);
  void enable();
  [[nodiscard]] Address name() const;

  std::atomic<std::uint64_t> transmit_flags_;
  Bindings bindings_;
  std::uint64_t caps_;
  bool fences_;
  bool wants_shared_;
  bool named_ = false;
  Use<SharedReceiver> shared_;
  Use<EventQueue> events_;  // It never has an event of ours.
  std::optional<std::string> place_;
};

}  // namespace headway::libfabric
