// fi_rma(3) and fi_mr(3).
#include <vector>

#include "traffic.hpp"

namespace headway::test {
namespace {

// Nothing calls the target's domain in these tests, unless it has an entry to read.
class Rma : public Pair {
 protected:
  Rma() { allow_remote_access(in); }

  static constexpr std::uint64_t key = 0xffff'8000'0000'0001;

  // Calls fi_writemsg or fi_readmsg with two local pieces.
  ssize_t access(decltype(fi_writemsg) call, std::span<std::byte> bytes, std::uint64_t offset,
                 std::uint64_t flags = 0, std::uint64_t with_key = key) {
    const auto pieces = halves(bytes);
    const fi_rma_iov remote{offset, bytes.size(), with_key};
    const fi_msg_rma message{pieces.data(), nullptr, 2, to_b, &remote, 1, context(1), cq_data};
    return call(a, &message, flags);
  }

  static std::array<iovec, 2> halves(std::span<std::byte> bytes) {
    const std::size_t half = bytes.size() / 2;
    return {{{bytes.data(), half}, {bytes.data() + half, bytes.size() - half}}};
  }
};
OVER_EACH_TRANSPORT(Rma);

constexpr std::array<std::size_t, 4> access_sizes{0, 1, inject_size, large};

TEST_P(Rma, EveryFormOfWriteIsInPlaceWhenItCompletes) {
  const auto region = there.expose(in, key);
  expect_eq(fi_mr_key(region), key);
  for (const std::size_t size : access_sizes) {
    const auto check = [&](ssize_t result, Where where = Where::current()) {
      must(result, where);
      expect_eq(completed(a.tx, 1, where).flags, FI_RMA | FI_WRITE, where);
      expect_arrived(size, where);
    };
    check(fi_write(a, out.begin(), size, nullptr, to_b, 0, key, context(1)));
    check(fi_writev(a, halves(out.first(size)).data(), nullptr, 2, to_b, 0, key, context(1)));
    check(access(fi_writemsg, out.first(size), 0));
    check(access(fi_writemsg, out.first(size), 0, FI_DELIVERY_COMPLETE | FI_COMPLETION));
  }
  expect_empty(b.rx);
}

TEST_P(Rma, EveryFormOfReadFetchesFromItsOffset) {
  const Bytes memory(large + 3);
  fill(memory.from(3), seed);
  const auto region = there.expose(memory, key);
  for (const std::size_t size : access_sizes) {
    const auto check = [&](ssize_t result, Where where = Where::current()) {
      must(result, where);
      expect_eq(completed(a.tx, 1, where).flags, FI_RMA | FI_READ, where);
      expect_arrived(size, where);
    };
    check(fi_read(a, in.begin(), size, nullptr, to_b, 3, key, context(1)));
    check(fi_readv(a, halves(in.first(size)).data(), nullptr, 2, to_b, 3, key, context(1)));
    check(access(fi_readmsg, in.first(size), 3));
  }
}

TEST_P(Rma, AnInjectedWriteFreesItsBufferAtOnce) {
  const auto region = there.expose(in, key);
  const auto counter = here.open_counter();
  const Port port(here, {.writes = counter});
  const Bytes scratch = pattern(inject_size, seed);
  must(fi_inject_write(port, scratch.begin(), inject_size, to_b, 0, key));
  must(access(fi_writemsg, scratch, inject_size, FI_INJECT));
  wipe(scratch);
  must(fi_cntr_wait(counter, 1, patience_ms));
  completed(a.tx, 1);
  expect_empty(port.tx);
  expect(holds(in.first(inject_size), seed));
  expect(holds(in.from(inject_size).first(inject_size), seed));
  expect_eq(fi_inject_write(a, out.begin(), inject_size + 1, to_b, 0, key), -FI_EMSGSIZE);
  expect_eq(fi_inject_writedata(a, out.begin(), inject_size + 1, 0, to_b, 0, key), -FI_EMSGSIZE);
  expect_eq(access(fi_writemsg, out.first(inject_size + 1), 0, FI_INJECT), -FI_EMSGSIZE);
}

TEST_P(Rma, AWriteWithDataTellsItsTargetOnceItIsInPlace) {
  const auto region = there.expose(in, key);
  receive(b, {.kind = FI_MSG, .id = 2});  // Which none of them may consume.
  for (const std::size_t size : access_sizes) {
    const auto check = [&](ssize_t result, Where where = Where::current()) {
      must(result, where);
      const Entry entry = next_entry(b.rx, where);
      expect_eq(entry.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, where);
      expect(entry.op_context == nullptr, where);
      expect_eq(entry.data, cq_data, where);
      expect_eq(entry.len, size, where);
      expect_arrived(size, where);
    };
    check(fi_writedata(a, out.begin(), size, nullptr, cq_data, to_b, 0, key, context(1)));
    expect_eq(completed(a.tx, 1).flags, FI_RMA | FI_WRITE);
    check(access(fi_writemsg, out.first(size), 0, FI_REMOTE_CQ_DATA));
    completed(a.tx, 1);
    if (size <= inject_size)
      check(fi_inject_writedata(a, out.begin(), size, cq_data, to_b, 0, key));
  }
  must(fi_writedata(a, out.begin(), 8, nullptr, cq_data, to_b, 0, key + 1, context(1)));
  failed(a.tx, 1, FI_EKEYREJECTED);
  expect_quiet(b.rx);
}

TEST_P(Rma, ManyWritesWithDataCompleteBeforeTheTargetReadsAnEntry) {
  constexpr std::uint64_t count = 1500;
  const auto region = there.expose(in, key);
  for (std::uint64_t data = 0; data < count; ++data) {
    must(fi_writedata(a, out.begin(), 8, nullptr, data, to_b, 0, key, context(1)));
  }
  for (std::uint64_t data = 0; data < count; ++data) completed(a.tx, 1);
  for (std::uint64_t data = 0; data < count; ++data) expect_eq(next_entry(b.rx).data, data);
  expect_empty(b.rx);
}

TEST_P(Rma, AForbiddenAccessFailsAloneAndChangesNothing) {
  const auto readable_part = there.expose(in.first(100), 1, FI_REMOTE_READ);
  const auto writable_part = there.expose(in.first(100), 2, FI_REMOTE_WRITE);
  const auto local_part = there.expose(in.first(100), 3, FI_SEND | FI_RECV | FI_READ | FI_WRITE);
  there.expose(in, 4).close();
  const Bytes local = pattern(8, seed);
  const auto check = [&](bool writes, std::uint64_t with_key, std::uint64_t offset, int error,
                         Where where = Where::current()) {
    must(access(writes ? fi_writemsg : fi_readmsg, local, offset, 0, with_key), where);
    expect_eq(failed(a.tx, 1, error, where).flags, FI_RMA | (writes ? FI_WRITE : FI_READ), where);
  };
  for (const bool writes : {false, true}) {
    const std::uint64_t allowing = writes ? 2 : 1;
    check(writes, 3 - allowing, 0, FI_EACCES);
    check(writes, 3, 0, FI_EKEYREJECTED);  // A region for local use has no key.
    check(writes, 4, 0, FI_EKEYREJECTED);
    check(writes, 5, 0, FI_EKEYREJECTED);
    check(writes, allowing, 93, FI_EACCES);
    check(writes, allowing, all_bits - 3, FI_EACCES);
  }
  expect(untouched(in));
  expect(holds(local, seed));
  check(true, 2, 92, 0);
  expect(holds(in.from(92).first(8), seed));

  // An operation that has no entry for success still has one for failure.
  must(fi_inject_write(a, local.begin(), 8, to_b, 0, 5));
  const Entry entry = next_entry(a.tx);
  expect_eq(entry.err, FI_EKEYREJECTED);
  expect(entry.op_context == nullptr);
}

TEST_P(Rma, BadArgumentsAreRefused) {
  for (const auto call : {fi_writemsg, fi_readmsg}) {
    expect_eq(access(call, in, 0, FI_FENCE), -FI_EBADFLAGS);
    const std::array<iovec, iov_limit + 1> pieces{{{in.begin(), 8}}};
    const std::array<fi_rma_iov, 2> remote{{{0, 4, key}, {4, 4, key}}};
    const auto with_counts = [&](std::size_t local_count, std::size_t remote_count) {
      const fi_msg_rma message{pieces.data(), nullptr,      local_count, to_b,
                               remote.data(), remote_count, nullptr,     0};
      return call(a, &message, 0);
    };
    expect_eq(with_counts(1, 0), -FI_EINVAL);
    expect_eq(with_counts(1, 1), -FI_EINVAL);  // The remote side is shorter.
    expect_eq(with_counts(1, 2), -FI_EINVAL);
    expect_eq(with_counts(iov_limit + 1, 1), -FI_EINVAL);
  }
  expect_empty(a.tx);
}

TEST_P(Rma, AccessesKeepTheirOrderIfThatWasAskedFor) {
  const Info hints = hints_for();
  hints->tx_attr->msg_order = FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW;
  const Node node(query(hints));
  const fi_ep_attr& limits = *node.info->ep_attr;
  expect(std::min({limits.max_order_raw_size, limits.max_order_war_size,
                   limits.max_order_waw_size}) >= large);
  const Port port(node);
  const fi_addr_t to = node.insert(b.name());
  const Bytes memory(large);
  const Bytes older = pattern(large, 2);
  const auto region = there.expose(memory, key);
  for (int round = 0; round < 3; ++round) {
    must(fi_write(port, older.begin(), large, nullptr, to, 0, key, context(0)));
    must(fi_write(port, out.begin(), large - 8, nullptr, to, 0, key, context(0)));
    must(fi_write(port, out.end() - 8, 8, nullptr, to, large - 8, key, context(0)));
    must(fi_read(port, in.begin(), large, nullptr, to, 0, key, context(0)));
    must(fi_write(port, older.begin(), 8, nullptr, to, large - 8, key, context(0)));
    for (int count = 0; count < 5; ++count) completed(port.tx, 0);
    expect_arrived(large);
  }
}

TEST_P(Rma, ARegionServesEveryEndpointOfItsDomainAndNoOther) {
  const auto region = there.expose(in, key);
  const Port sibling(there);
  const auto write = [&](const Port& from, fi_addr_t to, int error) {
    must(fi_write(from, out.begin(), 100, fi_mr_desc(region), to, 0, key, context(1)));
    failed(from.tx, 1, error);
    expect_arrived(error == 0 ? 100 : 0);
  };
  write(a, here.insert(sibling.name()), 0);
  write(sibling, there.insert(sibling.name()), 0);
  write(sibling, to_a, FI_EKEYREJECTED);
}

TEST_P(Rma, AVectorOfPiecesIsOneRangeOfOffsets) {
  // The pieces lie in memory in reverse, with gaps.
  constexpr std::size_t count = 1024;
  std::vector<iovec> pieces;
  for (std::size_t index = count + 1; index-- > 0;) pieces.push_back({in.begin() + index * 16, 8});
  fi_mr_attr attributes{};
  attributes.mr_iov = pieces.data();
  attributes.iov_count = count;
  attributes.access = remote_access;
  attributes.requested_key = 2;
  Owned<fid_mr> first;
  Owned<fid_mr> second;
  const auto register_first = [&](std::size_t size) {
    return fi_mr_regv(there.domain, pieces.data(), size, remote_access, 0, 1, 0, first.out(),
                      nullptr);
  };
  expect_eq(register_first(count + 1), -FI_EINVAL);
  must(register_first(count));
  must(fi_mr_regattr(there.domain, &attributes, 0, second.out()));
  must(access(fi_writemsg, out.first(count * 8 - 4), 4, 0, fi_mr_key(first)));
  completed(a.tx, 1);
  expect_eq(memcmp(pieces[1].iov_base, out.begin() + 4, 8), 0);
  expect(untouched(in.from(count * 16 - 8).first(12)));
  const Bytes back(count * 8 - 4);
  must(access(fi_readmsg, back, 4, 0, fi_mr_key(second)));
  completed(a.tx, 1);
  expect(holds(back, seed));
  must(access(fi_readmsg, back, 5, 0, 2));
  failed(a.tx, 1, FI_EACCES);
}

TEST_P(Rma, AKeyHasOneRegionAtATime) {
  const Bytes earlier(8);
  auto region = there.expose(earlier, key);
  must(access(fi_writemsg, out.first(8), 0));
  completed(a.tx, 1);
  const auto register_again = [&](std::uint64_t offset, std::uint64_t flags) {
    return fi_mr_reg(there.domain, in.begin(), 100, remote_access, offset, key, flags, region.out(),
                     nullptr);
  };
  expect_eq(register_again(0, 0), -FI_ENOKEY);
  region.close();
  expect_eq(register_again(0, FI_RMA_EVENT), -FI_EBADFLAGS);
  expect_eq(register_again(8, 0), -FI_EINVAL);
  must(register_again(0, 0));
  must(access(fi_writemsg, out.first(100), 0));
  completed(a.tx, 1);
  expect_arrived(100);
}

TEST(Registration, TakesAnEmptyRangeButNoAuthorisationKey) {
  const Node node;
  const iovec piece{context(0), 8};
  fi_mr_attr attributes{};
  attributes.mr_iov = &piece;
  attributes.iov_count = 1;
  attributes.access = remote_access;
  std::uint8_t secret = 1;
  attributes.auth_key = &secret;
  attributes.auth_key_size = 1;
  Owned<fid_mr> region;
  expect_eq(fi_mr_regattr(node.domain, &attributes, 0, region.out()), -FI_EINVAL);
  expect_eq(fi_mr_key(node.expose({}, 0)), 0);
}

}  // namespace
}  // namespace headway::test
