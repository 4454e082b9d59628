// Reads and writes. Each completes once it has taken effect at the target.
#include "endpoint.hpp"
#include "tables.hpp"

namespace headway::libfabric {
namespace {

struct Access {
  fi_addr_t target;
  std::uint64_t offset;
  RegionKey key;
  void* context = nullptr;
  std::uint64_t data = 0;
};

template <class Byte>
std::vector<BasicPiece<Byte>> in_a_row(std::span<const BasicBuffer<Byte>> buffers,
                                       std::uint64_t offset) {
  std::vector<BasicPiece<Byte>> pieces;
  for (const BasicBuffer<Byte> buffer : buffers) {
    pieces.push_back({buffer, std::exchange(offset, offset + buffer.bytes().size())});
  }
  return pieces;
}

template <class Memory>
int read_into(fid_ep* handle, const Memory& memory, const Access& access, std::uint64_t flags) {
  Endpoint& endpoint = Endpoint::able_to(handle, FI_RMA | FI_READ);
  check_size(memory.size());
  const Peer peer = endpoint.target(access.target).peer;
  const RemoteRegion region(access.key);
  const auto buffers = memory.list();
  endpoint.follow(
      buffers.size() == 1 ? peer.get(buffers.front(), region, access.offset)
                          : peer.get_batch(in_a_row(buffers, access.offset), region),
      endpoint.transmit_label(Kind::read, endpoint.flags_in_effect(flags) & FI_COMPLETION),
      word_of(access.context));
  return 0;
}

template <class Memory>
int write_from(fid_ep* handle, const Memory& memory, const Access& access, std::uint64_t flags) {
  Endpoint& endpoint = Endpoint::able_to(handle, FI_RMA | FI_WRITE);
  flags = endpoint.flags_in_effect(flags);
  check_size(memory.size(), flags);
  const AddressVector::Destination& target = endpoint.target(access.target);
  const RemoteRegion region(access.key);
  PutOptions options;
  if ((flags & FI_REMOTE_CQ_DATA) != 0) {
    options.notify = {memory.size(), access.data,
                      Route{remote_write_mailbox, endpoint.id(), target.part.endpoint}};
  }
  const Label label = endpoint.transmit_label(Kind::write, flags);
  const auto buffers = memory.list();
  if (label.has(Label::injected)) {
    return endpoint.router().add_recorded({word_of(access.context), joined(buffers)}, 1, label,
                                          [&](const Record& record, std::size_t /*part*/) {
                                            return target.peer.put(record.copy, region,
                                                                   access.offset, options);
                                          });
  }
  endpoint.follow(buffers.size() == 1
                      ? target.peer.put(buffers.front(), region, access.offset, options)
                      : target.peer.put_batch(in_a_row(buffers, access.offset), region, options),
                  label, word_of(access.context));
  return 0;
}

int read_pieces(fid_ep* ep, const iovec* pieces, std::size_t count, const Access& access,
                std::uint64_t flags) {
  return with_memory<std::byte>(
      pieces, count, [&](const auto& memory) { return read_into(ep, memory, access, flags); });
}

int write_pieces(fid_ep* ep, const iovec* pieces, std::size_t count, const Access& access,
                 std::uint64_t flags) {
  return with_memory<const std::byte>(
      pieces, count, [&](const auto& memory) { return write_from(ep, memory, access, flags); });
}

Access access_of(const fi_msg_rma& message) {
  if (message.rma_iov_count != 1) {
    refuse(FI_EINVAL, "an access has {} remote ranges, and must have one", message.rma_iov_count);
  }
  const fi_rma_iov& range = required(message.rma_iov);
  const std::size_t size = Pieces<std::byte>(message.msg_iov, message.iov_count).size();
  if (size > range.len) {
    refuse(FI_EINVAL, "an access has {} bytes here, and only {} at the target", size, range.len);
  }
  return {message.addr, range.addr, range.key, message.context, message.data};
}

struct AccessCalls {
  static int read(fid_ep* ep, void* buffer, std::size_t size, void* /*unused*/, fi_addr_t from,
                  std::uint64_t offset, RegionKey key, void* context) {
    return read_into(ep, Whole<std::byte>(buffer, size), {from, offset, key, context}, own_flags);
  }
  template <auto move>
  static int vector(fid_ep* ep, const iovec* pieces, void** /*unused*/, std::size_t count,
                    fi_addr_t target, std::uint64_t offset, RegionKey key, void* context) {
    return move(ep, pieces, count, {target, offset, key, context}, own_flags);
  }
  template <auto move, std::uint64_t more_flags>
  static int message(fid_ep* ep, const fi_msg_rma* given, std::uint64_t flags) {
    allow_flags(flags, offer::transmit_flags | FI_MORE | more_flags);
    const Access access = access_of(required(given));
    return move(ep, given->msg_iov, given->iov_count, access, flags);
  }
  template <std::uint64_t flags>
  static int writedata(fid_ep* ep, const void* buffer, std::size_t size, void* /*unused*/,
                       std::uint64_t data, fi_addr_t to, std::uint64_t offset, RegionKey key,
                       void* context) {
    return write_from(ep, Whole<const std::byte>(buffer, size), {to, offset, key, context, data},
                      flags);
  }
  static int write(fid_ep* ep, const void* buffer, std::size_t size, void* /*unused*/, fi_addr_t to,
                   std::uint64_t offset, RegionKey key, void* context) {
    return writedata<own_flags>(ep, buffer, size, nullptr, 0, to, offset, key, context);
  }
  static int inject(fid_ep* ep, const void* buffer, std::size_t size, fi_addr_t to,
                    std::uint64_t offset, RegionKey key) {
    return writedata<injected>(ep, buffer, size, nullptr, 0, to, offset, key, nullptr);
  }
  static int injectdata(fid_ep* ep, const void* buffer, std::size_t size, std::uint64_t data,
                        fi_addr_t to, std::uint64_t offset, RegionKey key) {
    return writedata<injected | FI_REMOTE_CQ_DATA>(ep, buffer, size, nullptr, data, to, offset, key,
                                                   nullptr);
  }
};

}  // namespace

fi_ops_rma& rma_table() noexcept {
  static constinit fi_ops_rma table{
      .size = sizeof table,
      .read = slot<AccessCalls::read>,
      .readv = slot<AccessCalls::vector<read_pieces>>,
      .readmsg = slot<AccessCalls::message<read_pieces, 0>>,
      .write = slot<AccessCalls::write>,
      .writev = slot<AccessCalls::vector<write_pieces>>,
      .writemsg = slot<AccessCalls::message<write_pieces, FI_REMOTE_CQ_DATA>>,
      .inject = slot<AccessCalls::inject>,
      .writedata = slot<AccessCalls::writedata<own_flags | FI_REMOTE_CQ_DATA>>,
      .injectdata = slot<AccessCalls::injectdata>};
  return table;
}

}  // namespace headway::libfabric
