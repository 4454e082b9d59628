// The untagged and tagged calls. An untagged message is one with tag 0 in a mailbox of its own.
#include "endpoint.hpp"
#include "tables.hpp"

namespace headway::libfabric {
namespace {

using Outgoing = Whole<const std::byte>;
using Incoming = Whole<std::byte>;

struct Sending {
  bool tagged;
  fi_addr_t destination;
  Tag tag = 0;
  std::uint64_t data = 0;
  void* context = nullptr;
};

[[gnu::noinline]] int start_send(const Endpoint& endpoint, Peer peer,
                                 std::span<const SendBuffer> pieces, Tag tag,
                                 const SendOptions& options, Label label, ContextWord context) {
  if (label.has(Label::injected)) {
    return endpoint.router().add_recorded({context, joined(pieces)}, 1, label,
                                          [&](const Record& record, std::size_t /*part*/) {
                                            return peer.send(record.copy, tag, options);
                                          });
  }
  endpoint.follow(peer.send_gather(pieces, tag, options), label, context);
  return 0;
}

template <class Memory>
[[gnu::always_inline]] inline int send(fid_ep* handle, const Memory& memory, const Sending& sending,
                                       std::uint64_t flags) {
  Endpoint& endpoint = Endpoint::able_to(handle, FI_SEND | (sending.tagged ? FI_TAGGED : FI_MSG));
  flags = endpoint.flags_in_effect(flags);
  check_size(memory.size(), flags);
  const auto& [peer, part] = endpoint.destination(sending.destination);
  const SendOptions options{
      .immediate = (flags & FI_REMOTE_CQ_DATA) != 0 ? std::optional(sending.data) : std::nullopt,
      .synchronous = (flags & FI_MATCH_COMPLETE) != 0,
      .route = {mailbox_of(part.receiver, sending.tagged), endpoint.id(), part.endpoint}};
  Label label = endpoint.transmit_label(sending.tagged ? Kind::tagged_send : Kind::send, flags);
  if ((flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)) != 0 && !options.synchronous &&
      endpoint.notices(label)) {
    label = label.with((flags & FI_DELIVERY_COMPLETE) != 0 ? Proof::of_delivery
                                                           : Proof::of_transmission);
  }
  if constexpr (std::is_same_v<Memory, Outgoing>) {
    if (peer.try_send(memory.buffer, sending.tag, options)) [[likely]] {
      if (endpoint.notices(label)) {
        endpoint.router().finish_send(peer, label, word_of(sending.context));
      }
      return 0;
    }
  }
  return start_send(endpoint, peer, memory.list(), sending.tag, options, label,
                    word_of(sending.context));
}

int send_pieces(fid_ep* handle, const iovec* pieces, std::size_t count, const Sending& sending,
                std::uint64_t flags) {
  return with_memory<const std::byte>(
      pieces, count, [&](const auto& memory) { return send(handle, memory, sending, flags); });
}

std::uint64_t send_flags(std::uint64_t flags) {
  allow_flags(flags, offer::transmit_flags | FI_REMOTE_CQ_DATA | FI_MORE);
  return flags;
}

// FI_MULTI_RECV among the endpoint's flags is only for untagged receives.
std::uint64_t flags_for(fid_ep* handle, bool tagged) noexcept {
  return object_of<Receiver>(handle).receive_flags() & (tagged ? FI_COMPLETION : ~std::uint64_t{0});
}

[[gnu::always_inline]] inline int receive(fid_ep* handle, const Incoming& memory,
                                          const Wanted& wanted, void* context) {
  return object_of<Receiver>(handle).receive(memory, wanted, flags_for(handle, wanted.tagged),
                                             context);
}

int receive_pieces(fid_ep* handle, const iovec* pieces, std::size_t count, const Wanted& wanted,
                   std::uint64_t flags, void* context) {
  if ((flags & (FI_PEEK | FI_DISCARD)) != 0) count = 0;
  return with_memory<std::byte>(pieces, count, [&](const auto& memory) {
    return object_of<Receiver>(handle).receive(memory, wanted, flags, context);
  });
}

// Descriptors are never needed, and so go unnamed.
struct Untagged {
  static int recv(fid_ep* ep, void* buffer, std::size_t size, void* /*unused*/, fi_addr_t source,
                  void* context) {
    return receive(ep, {buffer, size}, {false, source}, context);
  }
  static int recvv(fid_ep* ep, const iovec* pieces, void** /*unused*/, std::size_t count,
                   fi_addr_t source, void* context) {
    return receive_pieces(ep, pieces, count, {false, source}, flags_for(ep, false), context);
  }
  static int recvmsg(fid_ep* ep, const fi_msg* given, std::uint64_t flags) {
    const fi_msg& message = required(given);
    return receive_pieces(ep, message.msg_iov, message.iov_count, {false, message.addr}, flags,
                          message.context);
  }
  template <std::uint64_t flags>
  static int senddata(fid_ep* ep, const void* buffer, std::size_t size, void* /*unused*/,
                      std::uint64_t data, fi_addr_t to, void* context) {
    return libfabric::send(ep, Outgoing(buffer, size), {false, to, 0, data, context}, flags);
  }
  static int send(fid_ep* ep, const void* buffer, std::size_t size, void* /*unused*/, fi_addr_t to,
                  void* context) {
    return senddata<own_flags>(ep, buffer, size, nullptr, 0, to, context);
  }
  static int sendv(fid_ep* ep, const iovec* pieces, void** /*unused*/, std::size_t count,
                   fi_addr_t to, void* context) {
    return send_pieces(ep, pieces, count, {false, to, 0, 0, context}, own_flags);
  }
  static int sendmsg(fid_ep* ep, const fi_msg* given, std::uint64_t flags) {
    const fi_msg& message = required(given);
    return send_pieces(ep, message.msg_iov, message.iov_count,
                       {false, message.addr, 0, message.data, message.context}, send_flags(flags));
  }
  static int inject(fid_ep* ep, const void* buffer, std::size_t size, fi_addr_t to) {
    return senddata<injected>(ep, buffer, size, nullptr, 0, to, nullptr);
  }
  static int injectdata(fid_ep* ep, const void* buffer, std::size_t size, std::uint64_t data,
                        fi_addr_t to) {
    return senddata<injected | FI_REMOTE_CQ_DATA>(ep, buffer, size, nullptr, data, to, nullptr);
  }
};

struct Tagged {
  static int recv(fid_ep* ep, void* buffer, std::size_t size, void* /*unused*/, fi_addr_t source,
                  Tag tag, Tag ignored, void* context) {
    return receive(ep, {buffer, size}, {true, source, tag, ignored}, context);
  }
  static int recvv(fid_ep* ep, const iovec* pieces, void** /*unused*/, std::size_t count,
                   fi_addr_t source, Tag tag, Tag ignored, void* context) {
    return receive_pieces(ep, pieces, count, {true, source, tag, ignored}, flags_for(ep, true),
                          context);
  }
  static int recvmsg(fid_ep* ep, const fi_msg_tagged* given, std::uint64_t flags) {
    const fi_msg_tagged& message = required(given);
    return receive_pieces(ep, message.msg_iov, message.iov_count,
                          {true, message.addr, message.tag, message.ignore}, flags,
                          message.context);
  }
  template <std::uint64_t flags>
  static int senddata(fid_ep* ep, const void* buffer, std::size_t size, void* /*unused*/,
                      std::uint64_t data, fi_addr_t to, Tag tag, void* context) {
    return libfabric::send(ep, Outgoing(buffer, size), {true, to, tag, data, context}, flags);
  }
  static int send(fid_ep* ep, const void* buffer, std::size_t size, void* /*unused*/, fi_addr_t to,
                  Tag tag, void* context) {
    return senddata<own_flags>(ep, buffer, size, nullptr, 0, to, tag, context);
  }
  static int sendv(fid_ep* ep, const iovec* pieces, void** /*unused*/, std::size_t count,
                   fi_addr_t to, Tag tag, void* context) {
    return send_pieces(ep, pieces, count, {true, to, tag, 0, context}, own_flags);
  }
  static int sendmsg(fid_ep* ep, const fi_msg_tagged* given, std::uint64_t flags) {
    const fi_msg_tagged& message = required(given);
    return send_pieces(ep, message.msg_iov, message.iov_count,
                       {true, message.addr, message.tag, message.data, message.context},
                       send_flags(flags));
  }
  static int inject(fid_ep* ep, const void* buffer, std::size_t size, fi_addr_t to, Tag tag) {
    return senddata<injected>(ep, buffer, size, nullptr, 0, to, tag, nullptr);
  }
  static int injectdata(fid_ep* ep, const void* buffer, std::size_t size, std::uint64_t data,
                        fi_addr_t to, Tag tag) {
    return senddata<injected | FI_REMOTE_CQ_DATA>(ep, buffer, size, nullptr, data, to, tag,
                                                  nullptr);
  }
};

template <class Table, class Calls>
Table& table_of() noexcept {
  static constinit Table table{
      .size = sizeof table,
      .recv = slot<Calls::recv>,
      .recvv = slot<Calls::recvv>,
      .recvmsg = slot<Calls::recvmsg>,
      .send = slot<Calls::send>,
      .sendv = slot<Calls::sendv>,
      .sendmsg = slot<Calls::sendmsg>,
      .inject = slot<Calls::inject>,
      .senddata = slot<Calls::template senddata<own_flags | FI_REMOTE_CQ_DATA>>,
      .injectdata = slot<Calls::injectdata>};
  return table;
}

}  // namespace

fi_ops_msg& message_table() noexcept { return table_of<fi_ops_msg, Untagged>(); }

fi_ops_tagged& tagged_table() noexcept { return table_of<fi_ops_tagged, Tagged>(); }

}  // namespace headway::libfabric
