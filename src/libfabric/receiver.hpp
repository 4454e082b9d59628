#pragma once

#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include <atomic>
#include <unordered_map>
#include <vector>

#include "address_vector.hpp"
#include "completion_queue.hpp"
#include "counter.hpp"
#include "domain.hpp"
#include "pieces.hpp"

namespace headway::libfabric {

// Which messages a receive is for.
struct Wanted {
  bool tagged;
  fi_addr_t source;
  Tag tag = 0;
  Tag ignored = 0;
};

// What an endpoint and a shared receive context have in common: two mailboxes, and the calls that
// receive from them.
class Receiver : public Object<fid_ep> {
 public:
  [[nodiscard]] Domain& domain() const noexcept { return *domain_; }
  [[nodiscard]] Router& router() const noexcept { return router_; }
  [[nodiscard]] EndpointId id() const noexcept { return id_; }
  [[nodiscard]] std::uint64_t receive_flags() const noexcept {
    return receive_flags_.load(std::memory_order_relaxed);
  }

  // Throws unless it is enabled, and has all of `needed`.
  void require(std::uint64_t needed) const {
    if ((usable_caps_.load(std::memory_order_acquire) & needed) != needed) [[unlikely]] {
      refuse_call(needed);
    }
  }

  template <class Memory>
  int receive(const Memory& memory, const Wanted& wanted, std::uint64_t flags, void* context);

  int control(int command, void* argument);

 protected:
  template <class Derived>
  Receiver(std::type_identity<Derived> kind, std::size_t fid_class, Domain& domain,
           const fi_rx_attr* attributes, std::uint64_t caps, void* context)
      : Object(kind, fid_class, context),
        domain_(domain),
        router_(domain.router()),
        receive_flags_(attributes != nullptr ? attributes->op_flags : 0),
        id_(router_.take_id()),
        directed_((caps & FI_DIRECTED_RECV) != 0) {
    fill_tables();
  }
  // The derived class calls `retire` first, while its bindings last.
  ~Receiver() = default;

  void retire() noexcept;
  // Its release publishes all that was set up before.
  void allow(std::uint64_t caps) noexcept { usable_caps_.store(caps, std::memory_order_release); }
  [[nodiscard]] bool enabled() const noexcept { return usable_caps_.load() != 0; }
  // For receives that name their source.
  void direct_by(const AddressVector& addresses) noexcept { sources_ = &addresses; }

 private:
  // Those that leave a receive the usual kind.
  static constexpr std::uint64_t plain_flags = FI_COMPLETION | FI_MORE | FI_TRANSMIT_COMPLETE;

  // What `Wanted` means to the worker.
  struct Pattern {
    const Peer* peer;  // Null for any.
    ReceiveOptions options;
  };

  void fill_tables() noexcept;
  [[noreturn]] void refuse_call(std::uint64_t needed) const;
  [[nodiscard]] Pattern pattern_of(const Wanted& wanted) const;
  [[nodiscard]] Label label_for(Kind kind, std::uint64_t flags, std::size_t size) const noexcept {
    return {kind, id_, (flags & FI_COMPLETION) != 0 ? unsigned{Label::reported} : 0U,
            std::min(size, offer::largest_message)};
  }
  void receive_specially(std::span<const ReceiveBuffer> pieces, std::size_t size,
                         const Wanted& wanted, std::uint64_t flags, void* context);
  void peek(const Wanted& wanted, std::uint64_t flags, ContextWord context);
  int cancel(void* context);
  int get_option(int level, int name, void* value, std::size_t* size);
  int set_option(int level, int name, const void* value, std::size_t size);

  Use<Domain> domain_;
  Router& router_;
  std::atomic<std::uint64_t> usable_caps_{0};
  std::atomic<std::uint64_t> receive_flags_;
  std::atomic<const AddressVector*> sources_{nullptr};
  EndpointId id_;
  bool directed_;
  std::atomic<std::size_t> least_multi_receive_{64};

  struct Claim {
    Message message;
    Completion description;
  };
  std::unordered_map<ContextWord, Claim> claims_;  // Under the router's lock.
};

// The receives of several endpoints.
class SharedReceiver final : public Receiver {
 public:
  SharedReceiver(Domain& domain, const fi_rx_attr& attributes, void* context);
  ~SharedReceiver() { retire(); }

  // For an endpoint, from when it is enabled until it closes.
  void join(const Bindings& member);
  void leave(const Bindings& member) noexcept;

 private:
  SharedReceiver(Domain& domain, const fi_rx_attr& attributes, std::uint64_t caps, void* context);

  std::vector<const Bindings*> members_;  // Under the router's lock, as is the next.
  Use<AddressVector> addresses_;
};

inline Receiver::Pattern Receiver::pattern_of(const Wanted& wanted) const {
  Pattern pattern{nullptr, {.mask = ~wanted.ignored, .route = {mailbox_of(id_, wanted.tagged)}}};
  const AddressVector* const sources = sources_.load(std::memory_order_acquire);
  if (wanted.source != FI_ADDR_UNSPEC && directed_) {
    if (sources == nullptr) [[unlikely]] {
      refuse(FI_EOPBADSTATE,
             "a shared context knows no addresses until an endpoint of it is enabled");
    }
    const AddressVector::Destination& source = sources->at(wanted.source);
    pattern.peer = &source.peer;
    pattern.options.route.from = source.part.endpoint;
  }
  return pattern;
}

template <class Memory>
[[gnu::always_inline]] inline int Receiver::receive(const Memory& memory, const Wanted& wanted,
                                                    std::uint64_t flags, void* context) {
  require(FI_RECV | (wanted.tagged ? FI_TAGGED : FI_MSG));
  if ((flags & ~plain_flags) != 0) [[unlikely]] {
    receive_specially(memory.list(), memory.size(), wanted, flags, context);
    return 0;
  }
  const Pattern pattern = pattern_of(wanted);
  const auto post = [&](auto& from) {
    if constexpr (std::is_same_v<Memory, Whole<std::byte>>) {
      return from.receive(memory.buffer, wanted.tag, pattern.options);
    } else {
      return from.receive_scatter(memory.list(), wanted.tag, pattern.options);
    }
  };
  router_.add(pattern.peer != nullptr ? post(*pattern.peer) : post(domain_->worker()),
              label_for(wanted.tagged ? Kind::tagged_receive : Kind::receive, flags, memory.size()),
              word_of(context));
  return 0;
}

}  // namespace headway::libfabric
