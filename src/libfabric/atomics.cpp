// Atomics on integers of 32 and 64 bits. Each element is one of the worker's operations.
#include <algorithm>
#include <cstring>

#include "endpoint.hpp"
#include "tables.hpp"

namespace headway::libfabric {
namespace {

enum class Family : std::uint8_t { plain, fetch, compare };

// Zero if the type is not supported.
constexpr std::size_t width_of(fi_datatype type) noexcept {
  if (type == FI_INT32 || type == FI_UINT32) return 4;
  return type == FI_INT64 || type == FI_UINT64 ? 8 : 0;
}

constexpr std::optional<Atomic> change_of(fi_op operation) noexcept {
  switch (operation) {
    case FI_MIN: return Atomic::min;
    case FI_MAX: return Atomic::max;
    case FI_SUM: return Atomic::add;
    case FI_BOR: return Atomic::bit_or;
    case FI_BAND: return Atomic::bit_and;
    case FI_BXOR: return Atomic::bit_xor;
    case FI_ATOMIC_WRITE: return Atomic::swap;
    default: return std::nullopt;
  }
}

constexpr bool is_supported(Family family, fi_datatype type, fi_op operation) noexcept {
  if (width_of(type) == 0) return false;
  if (family == Family::compare) return operation == FI_CSWAP;
  return change_of(operation) || (family == Family::fetch && operation == FI_ATOMIC_READ);
}

struct List {
  const fi_ioc* pieces = nullptr;
  std::size_t count = 0;
};

struct AtomicCall {
  Family family;
  List operands;
  List compared;
  List results;
  fi_addr_t target;
  std::uint64_t offset;
  RegionKey key;
  fi_datatype type;
  fi_op operation;
  void* context;
};

// The elements of a list.
template <class Word>
class Elements {
 public:
  explicit Elements(List list) : pieces_(list.pieces, list.count, sizeof(Word)) {}

  [[nodiscard]] std::size_t size() const noexcept { return pieces_.size() / sizeof(Word); }
  [[nodiscard]] std::byte* place(std::size_t index) const noexcept {
    std::size_t offset = index * sizeof(Word);
    auto piece = pieces_.list().begin();
    for (; offset >= piece->bytes().size(); ++piece) offset -= piece->bytes().size();
    return &piece->bytes()[offset];
  }
  [[nodiscard]] Word value(std::size_t index) const noexcept {
    Word word{};
    std::memcpy(&word, place(index), sizeof word);
    return word;
  }

 private:
  Pieces<std::byte> pieces_;
};

// A get needs only the right to read. The fences give it an atomic's place in the order.
Request read_in_order(Peer peer, ReceiveBuffer word, const RemoteRegion& region,
                      std::uint64_t offset) noexcept {
  peer.fence();
  Request request = peer.get(word, region, offset);
  peer.fence();
  return request;
}

// Operands are read here, so an inject needs no copy.
template <class Word>
int start_atomic(Endpoint& endpoint, const AtomicCall& call, std::uint64_t flags) {
  const bool only_reads = call.operation == FI_ATOMIC_READ;
  const Elements<Word> operands(only_reads ? List{} : call.operands);
  const Elements<Word> compared(call.compared);
  const Elements<Word> results(call.results);
  const std::size_t count = only_reads ? results.size() : operands.size();
  if (count > offer::most_atomic_elements) {
    refuse(FI_EMSGSIZE, "an atomic has {} elements, and the most is {}", count,
           offer::most_atomic_elements);
  }
  if (count == 0 || (call.family != Family::plain && results.size() < count) ||
      (call.family == Family::compare && compared.size() < count)) {
    refuse(FI_EINVAL, "an atomic has no elements, or a buffer that is short of {}", count);
  }

  const Peer peer = endpoint.target(call.target).peer;
  const RemoteRegion region(call.key);
  const auto start = [&](std::size_t index) {
    // Not wrapping round, so that an offset that is too large is refused for every element.
    const std::uint64_t offset = call.offset + std::min(index * sizeof(Word), ~call.offset);
    if (call.family == Family::plain) {
      return peer.atomic<Word>(*change_of(call.operation), region, offset, operands.value(index));
    }
    if (only_reads)
      return read_in_order(peer, {results.place(index), sizeof(Word)}, region, offset);
    Word& result = *reinterpret_cast<Word*>(results.place(index));
    return call.family == Family::compare
               ? peer.fetch_compare_swap(result, region, offset, compared.value(index),
                                         operands.value(index))
               : peer.fetch_atomic(result, *change_of(call.operation), region, offset,
                                   operands.value(index));
  };
  // One that fetches must end with its endpoint, since it writes to the program's memory.
  const Label label = call.family == Family::plain
                          ? endpoint.transmit_label(Kind::atomic, flags)
                          : endpoint.transmit_label(Kind::fetching_atomic, flags & FI_COMPLETION);
  if (count == 1 && (flags & silent) == 0) {
    endpoint.follow(start(0), label, word_of(call.context));
    return 0;
  }
  return endpoint.router().add_recorded(
      {word_of(call.context)}, count, label,
      [&](const Record& /*record*/, std::size_t index) { return start(index); });
}

int perform(fid_ep* handle, const AtomicCall& call, std::uint64_t flags) {
  Endpoint& endpoint =
      Endpoint::able_to(handle, FI_ATOMIC | (call.family == Family::plain ? FI_WRITE : FI_READ));
  flags = endpoint.flags_in_effect(flags);
  if (!is_supported(call.family, call.type, call.operation)) {
    refuse(FI_EOPNOTSUPP, "atomic operation {} on type {} is not supported by this call",
           static_cast<int>(call.operation), static_cast<int>(call.type));
  }
  switch (call.type) {
    case FI_INT32: return start_atomic<std::int32_t>(endpoint, call, flags);
    case FI_UINT32: return start_atomic<std::uint32_t>(endpoint, call, flags);
    case FI_INT64: return start_atomic<std::int64_t>(endpoint, call, flags);
    default: return start_atomic<std::uint64_t>(endpoint, call, flags);
  }
}

int perform_described(fid_ep* handle, Family family, const fi_msg_atomic* given, List compared,
                      List results, std::uint64_t flags) {
  const fi_msg_atomic& message = required(given);
  allow_flags(flags, offer::transmit_flags | FI_MORE);
  if (message.rma_iov_count != 1) {
    refuse(FI_EINVAL, "an atomic has {} remote ranges, and must have one", message.rma_iov_count);
  }
  const fi_rma_ioc& range = required(message.rma_iov);
  const List operands{message.msg_iov, message.iov_count};
  const std::size_t count =
      Elements<char>(message.op == FI_ATOMIC_READ ? results : operands).size();
  if (count > range.count) {
    refuse(FI_EINVAL, "an atomic has {} elements here, and only {} at the target", count,
           range.count);
  }
  return perform(handle,
                 {family, operands, compared, results, message.addr, range.addr, range.key,
                  message.datatype, message.op, message.context},
                 flags);
}

fi_ioc whole(const void* buffer, std::size_t count) noexcept {
  return {const_cast<void*>(buffer), count};
}

struct AtomicCalls {
  template <std::uint64_t flags>
  static int write(fid_ep* ep, const void* buffer, std::size_t count, void* /*unused*/,
                   fi_addr_t to, std::uint64_t offset, RegionKey key, fi_datatype type, fi_op op,
                   void* context) {
    const fi_ioc operands = whole(buffer, count);
    return perform(ep, {Family::plain, {&operands, 1}, {}, {}, to, offset, key, type, op, context},
                   flags);
  }
  static int writev(fid_ep* ep, const fi_ioc* operands, void** /*unused*/, std::size_t count,
                    fi_addr_t to, std::uint64_t offset, RegionKey key, fi_datatype type, fi_op op,
                    void* context) {
    return perform(ep,
                   {Family::plain, {operands, count}, {}, {}, to, offset, key, type, op, context},
                   own_flags);
  }
  static int writemsg(fid_ep* ep, const fi_msg_atomic* message, std::uint64_t flags) {
    return perform_described(ep, Family::plain, message, {}, {}, flags);
  }
  static int inject(fid_ep* ep, const void* buffer, std::size_t count, fi_addr_t to,
                    std::uint64_t offset, RegionKey key, fi_datatype type, fi_op op) {
    return write<injected>(ep, buffer, count, nullptr, to, offset, key, type, op, nullptr);
  }

  static int fetchv(fid_ep* ep, const fi_ioc* operands, void** /*unused*/, std::size_t count,
                    fi_ioc* results, void** /*unused*/, std::size_t result_count, fi_addr_t to,
                    std::uint64_t offset, RegionKey key, fi_datatype type, fi_op op,
                    void* context) {
    return perform(ep,
                   {Family::fetch,
                    {operands, count},
                    {},
                    {results, result_count},
                    to,
                    offset,
                    key,
                    type,
                    op,
                    context},
                   own_flags);
  }
  static int fetch(fid_ep* ep, const void* buffer, std::size_t count, void* /*unused*/,
                   void* result, void* /*unused*/, fi_addr_t to, std::uint64_t offset,
                   RegionKey key, fi_datatype type, fi_op op, void* context) {
    const fi_ioc operands = whole(buffer, count);
    fi_ioc results = whole(result, count);
    return fetchv(ep, &operands, nullptr, 1, &results, nullptr, 1, to, offset, key, type, op,
                  context);
  }
  static int fetchmsg(fid_ep* ep, const fi_msg_atomic* message, fi_ioc* results, void** /*unused*/,
                      std::size_t result_count, std::uint64_t flags) {
    return perform_described(ep, Family::fetch, message, {}, {results, result_count}, flags);
  }

  static int comparev(fid_ep* ep, const fi_ioc* operands, void** /*unused*/, std::size_t count,
                      const fi_ioc* compared, void** /*unused*/, std::size_t compared_count,
                      fi_ioc* results, void** /*unused*/, std::size_t result_count, fi_addr_t to,
                      std::uint64_t offset, RegionKey key, fi_datatype type, fi_op op,
                      void* context) {
    return perform(ep,
                   {Family::compare,
                    {operands, count},
                    {compared, compared_count},
                    {results, result_count},
                    to,
                    offset,
                    key,
                    type,
                    op,
                    context},
                   own_flags);
  }
  static int compare(fid_ep* ep, const void* buffer, std::size_t count, void* /*unused*/,
                     const void* expected, void* /*unused*/, void* result, void* /*unused*/,
                     fi_addr_t to, std::uint64_t offset, RegionKey key, fi_datatype type, fi_op op,
                     void* context) {
    const fi_ioc operands = whole(buffer, count);
    const fi_ioc compared = whole(expected, count);
    fi_ioc results = whole(result, count);
    return comparev(ep, &operands, nullptr, 1, &compared, nullptr, 1, &results, nullptr, 1, to,
                    offset, key, type, op, context);
  }
  static int comparemsg(fid_ep* ep, const fi_msg_atomic* message, const fi_ioc* compared,
                        void** /*unused*/, std::size_t compared_count, fi_ioc* results,
                        void** /*unused*/, std::size_t result_count, std::uint64_t flags) {
    return perform_described(ep, Family::compare, message, {compared, compared_count},
                             {results, result_count}, flags);
  }

  template <Family family>
  static int valid(fid_ep* /*ep*/, fi_datatype type, fi_op op, std::size_t* count) {
    if (!is_supported(family, type, op)) return -FI_EOPNOTSUPP;
    required(count) = offer::most_atomic_elements;
    return 0;
  }
};

}  // namespace

fi_ops_atomic& atomic_table() noexcept {
  static constinit fi_ops_atomic table{.size = sizeof table,
                                       .write = slot<AtomicCalls::write<own_flags>>,
                                       .writev = slot<AtomicCalls::writev>,
                                       .writemsg = slot<AtomicCalls::writemsg>,
                                       .inject = slot<AtomicCalls::inject>,
                                       .readwrite = slot<AtomicCalls::fetch>,
                                       .readwritev = slot<AtomicCalls::fetchv>,
                                       .readwritemsg = slot<AtomicCalls::fetchmsg>,
                                       .compwrite = slot<AtomicCalls::compare>,
                                       .compwritev = slot<AtomicCalls::comparev>,
                                       .compwritemsg = slot<AtomicCalls::comparemsg>,
                                       .writevalid = slot<AtomicCalls::valid<Family::plain>>,
                                       .readwritevalid = slot<AtomicCalls::valid<Family::fetch>>,
                                       .compwritevalid = slot<AtomicCalls::valid<Family::compare>>};
  return table;
}

int query_atomic(fid_domain* /*domain*/, fi_datatype type, fi_op operation,
                 fi_atomic_attr* attributes, std::uint64_t flags) {
  if ((flags & FI_TAGGED) != 0) return -FI_EOPNOTSUPP;
  allow_flags(flags, (flags & FI_FETCH_ATOMIC) != 0 ? FI_FETCH_ATOMIC : FI_COMPARE_ATOMIC);
  const Family family = flags == 0                 ? Family::plain
                        : flags == FI_FETCH_ATOMIC ? Family::fetch
                                                   : Family::compare;
  if (!is_supported(family, type, operation)) return -FI_EOPNOTSUPP;
  required(attributes) = {.count = offer::most_atomic_elements, .size = width_of(type)};
  return 0;
}

}  // namespace headway::libfabric
