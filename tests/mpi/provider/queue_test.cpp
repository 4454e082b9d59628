// fi_cq(3), fi_cntr(3), fi_eq(3) and fi_trywait(3).
#include "traffic.hpp"

namespace headway::test {
namespace {

constexpr std::array blocking_waits{FI_WAIT_UNSPEC, FI_WAIT_FD, FI_WAIT_YIELD};

using CompletionQueue = Pair;
OVER_EACH_TRANSPORT(CompletionQueue);

TEST_P(CompletionQueue, EachFormatHoldsItsFieldsAndNoMore) {
  const auto check = [&](fi_cq_format format, std::size_t size) {
    SCOPED_TRACE(format);
    const auto cq = there.open_cq(FI_WAIT_NONE, format);
    const Port port(there, {.rx = cq});
    const fi_addr_t to = here.insert(port.name());
    for (std::size_t id = 0; id < 3; ++id) {
      receive(port, {.bytes = in, .tag = 7, .id = id});
      deliver(a, {.bytes = out.first(5), .peer = to, .tag = 7, .flags = FI_REMOTE_CQ_DATA});
    }
    const Bytes entries(4 * size);
    std::array<fi_addr_t, 3> sources{9, 9, 9};
    expect_eq(fi_cq_readfrom(cq, entries.begin(), 2, sources.data()), 2);
    expect(sources == std::array<fi_addr_t, 3>{to_a, to_a, 9});
    expect_eq(fi_cq_read(cq, entries.begin() + 2 * size, 2), 1);
    expect_empty(cq);
    expect(untouched(entries.from(3 * size)));
    for (std::size_t id = 0; id < 3; ++id) {
      // Each format is the start of the next.
      constexpr std::uint64_t flags = FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA;
      fi_cq_tagged_entry entry{nullptr, flags, 5, nullptr, cq_data, 7};
      memcpy(&entry, entries.begin() + id * size, size);
      expect_eq(entry.op_context, context(id));
      expect_eq(entry.flags, flags);
      expect_eq(entry.len, 5);
      expect_eq(entry.data, cq_data);
      expect_eq(entry.tag, 7);
    }
  };
  check(FI_CQ_FORMAT_CONTEXT, sizeof(fi_cq_entry));
  check(FI_CQ_FORMAT_MSG, sizeof(fi_cq_msg_entry));
  check(FI_CQ_FORMAT_DATA, sizeof(fi_cq_data_entry));
  check(FI_CQ_FORMAT_TAGGED, sizeof(fi_cq_tagged_entry));
}

TEST_P(CompletionQueue, HoldsMoreThanItsSizeInOrder) {
  constexpr std::size_t count = 1000;
  for (std::size_t id = 0; id < count; ++id) receive(b, {.id = id});
  for (std::size_t id = 1; id < count; ++id) must(fi_tinject(a, nullptr, 0, to_b, 0));
  deliver(a, {.peer = to_b});
  expect_eq(fi_cq_read(b.rx, nullptr, 0), 0);
  for (std::size_t id = 0; id < count; ++id) completed(b.rx, id);
  expect_eq(fi_cq_read(b.rx, nullptr, 0), -FI_EAGAIN);
}

TEST_P(CompletionQueue, AnErrorStopsReadsUntilItIsTaken) {
  fi_cq_err_entry error{};
  std::array<fi_cq_tagged_entry, 4> entries{};
  expect_eq(fi_cq_readerr(b.rx, &error, 0), -FI_EAGAIN);
  for (std::size_t id = 0; id < 3; ++id) {
    receive(b, {.id = id});
    deliver(a, {.bytes = out.first(id % 2), .peer = to_b});
  }
  expect_eq(fi_cq_read(b.rx, entries.data(), 4), 1);
  expect_eq(fi_cq_read(b.rx, entries.data(), 4), -FI_EAVAIL);
  expect_eq(fi_cq_sread(b.rx, entries.data(), 4, nullptr, -1), -FI_EAVAIL);
  failed(b.rx, 1, FI_ETRUNC);
  expect_eq(fi_cq_readerr(b.rx, &error, 0), -FI_EAGAIN);
  completed(b.rx, 2);
}

TEST_P(CompletionQueue, ErrorDataGoesToEitherSidesBuffer) {
  const auto error_with = [&](std::span<std::byte> buffer) {
    receive(b, {});
    deliver(a, {.bytes = out.first(1), .peer = to_b});
    // Later versions of the structure are longer, but the program's is not.
    const Bytes memory(sizeof(fi_cq_err_entry) + 8);
    auto* error = new (memory.begin()) fi_cq_err_entry{};
    error->err_data = buffer.data();
    error->err_data_size = buffer.size();
    must(fi_cq_readerr(b.rx, error, 0) - 1);
    expect(untouched(memory.from(sizeof *error)));
    return *error;
  };
  const auto text_of = [&](const fi_cq_err_entry& error) {
    return std::string(fi_cq_strerror(b.rx, error.prov_errno, error.err_data, nullptr, 0));
  };
  const std::string whole = text_of(error_with({}));
  expect(whole.size() > 10 && whole.size() < there.info->domain_attr->max_err_data);
  for (const std::size_t room : {1000U, 10U, 1U}) {
    const fi_cq_err_entry error = error_with(in.first(room));
    expect_eq(error.err_data, in.begin());
    expect_eq(error.err_data_size, std::min(room, whole.size() + 1));
    expect(untouched(in.from(room)));
    if (room > 1) expect(text_of(error) == whole.substr(0, room - 1));
    wipe(in);
  }
  const fi_cq_err_entry error = error_with({});
  std::array<char, 6> text{};
  fi_cq_strerror(b.rx, error.prov_errno, error.err_data, text.data(), text.size());
  expect(text.data() == whole.substr(0, 5));
  expect(*fi_cq_strerror(b.rx, error.prov_errno, nullptr, nullptr, 0) != '\0');
}

TEST_P(CompletionQueue, ASignalOutlastsAReadThatFindsAnEntry) {
  receive(b, {.id = 1});
  deliver(a, {.peer = to_b});
  must(fi_cq_signal(b.rx));
  fi_cq_tagged_entry entry{};
  expect_eq(fi_cq_sread(b.rx, &entry, 1, nullptr, -1), 1);
  expect_eq(fi_cq_sread(b.rx, &entry, 1, nullptr, -1), -FI_EAGAIN);
}

TEST_P(CompletionQueue, ABlockedReadEndsWithAnEntryAnErrorASignalOrItsTimeout) {
  for (const fi_wait_obj wait : blocking_waits) {
    SCOPED_TRACE(wait);
    const auto cq = there.open_cq(wait);
    const Port port(there, {.rx = cq});
    fi_cq_tagged_entry entry{};
    const auto reader = [&](int result, Where where = Where::current()) {
      return blocked_in([&, result, where] {
        expect_eq(fi_cq_sread(cq, &entry, 1, nullptr, -1), result, where);
      });
    };
    expect_eq(fi_cq_sread(cq, &entry, 1, nullptr, 0), -FI_EAGAIN);
    expect_eq(fi_cq_sread(cq, &entry, 1, nullptr, 2), -FI_EAGAIN);
    receive(port, {.id = 1});
    receive(port, {.id = 2});
    std::jthread thread = reader(1);
    deliver(a, {.peer = here.insert(port.name())});
    thread.join();
    thread = reader(-FI_EAVAIL);
    must(fi_cancel(&port.ep->fid, context(2)));
    thread.join();
    failed(cq, 2, FI_ECANCELED);
    thread = reader(-FI_EAGAIN);
    must(fi_cq_signal(cq));
    thread.join();
    expect_eq(fi_cq_sread(cq, &entry, 1, nullptr, 0), -FI_EAGAIN);
  }
}

TEST_P(CompletionQueue, AThresholdHoldsAReadBackUntilItsTimeout) {
  const auto cq = there.open_cq(FI_WAIT_UNSPEC, FI_CQ_FORMAT_CONTEXT, FI_CQ_COND_THRESHOLD);
  const Port port(there, {.rx = cq});
  const fi_addr_t to = here.insert(port.name());
  const auto add_entry = [&] {
    receive(port, {});
    deliver(a, {.peer = to});
  };
  const std::size_t threshold = 3;
  std::array<fi_cq_entry, 4> entries{};
  add_entry();
  expect_eq(fi_cq_sread(cq, entries.data(), 4, &threshold, 2), 1);
  add_entry();
  const std::jthread reader = blocked_in(
      [&] { expect_eq(fi_cq_sread(cq, entries.data(), 4, &threshold, patience_ms), 3); });
  add_entry();
  add_entry();
}

TEST_P(CompletionQueue, ItsDescriptorWakesAProgramThatMakesNoCall) {
  const auto cq = there.open_cq(FI_WAIT_FD);
  const auto counter = there.open_counter(FI_WAIT_FD);
  const Port port(there, {.rx = cq, .receives = counter});
  const fi_addr_t to = here.insert(port.name());
  std::array<fid*, 2> both{&cq->fid, &counter->fid};
  for (const std::size_t size : {std::size_t{8}, large, std::size_t{0}}) {
    receive(port, {.bytes = in});
    must(fi_trywait(there.fabric, both.data(), 2));
    for (fid* object : both) expect(!readable(wait_descriptor(*object), 0));
    send(a, {.bytes = out.first(size), .peer = to});
    for (fid* object : both) expect(readable(wait_descriptor(*object), patience_ms));
    expect_eq(try_wait(there, cq->fid), -FI_EAGAIN);
    completed(cq, 0);
    completed(a.tx, 0);
    expect(fi_cntr_read(counter) > 0);
  }
  must(try_wait(there, cq->fid));
  receive(port, {.flags = FI_PEEK});
  expect(readable(wait_descriptor(cq->fid), patience_ms));
  expect_eq(try_wait(there, cq->fid), -FI_EAGAIN);
  failed(cq, 0, FI_ENOMSG);
  must(try_wait(there, cq->fid));
  must(fi_cq_signal(cq));
  expect(readable(wait_descriptor(cq->fid), patience_ms));
}

TEST(Waiting, OnADescriptorNeedsThatWaitObject) {
  const Node node;
  const auto cq = node.open_cq(FI_WAIT_NONE);
  const auto counter = node.open_counter(FI_WAIT_NONE);
  const auto eq = node.open_eq(FI_WAIT_NONE);
  for (fid* object : {&cq->fid, &counter->fid, &eq->fid}) {
    int descriptor = -1;
    expect_eq(fi_control(object, FI_GETWAIT, &descriptor), -FI_ENODATA);
    expect_eq(try_wait(node, *object), -FI_EINVAL);
  }
  expect_eq(try_wait(node, node.av->fid), -FI_EINVAL);
  fi_wait_obj kind = FI_WAIT_NONE;
  must(fi_control(&node.open_cq(FI_WAIT_FD)->fid, FI_GETWAITOBJ, &kind));
  expect_eq(kind, FI_WAIT_FD);
}

using Counter = Pair;
OVER_EACH_TRANSPORT(Counter);

TEST_P(Counter, HoldsTwoValuesAndWakesForEither) {
  for (const fi_wait_obj wait : blocking_waits) {
    const auto counter = here.open_counter(wait);
    must(fi_cntr_wait(counter, 0, 0));
    must(fi_cntr_set(counter, 1ULL << 40U));
    must(fi_cntr_add(counter, 2));
    must(fi_cntr_seterr(counter, 5));
    must(fi_cntr_adderr(counter, 1));
    expect_eq(fi_cntr_read(counter), (1ULL << 40U) + 2);
    expect_eq(fi_cntr_readerr(counter), 6);
    must(fi_cntr_set(counter, 0));
    expect_eq(fi_cntr_wait(counter, 1, 0), -FI_ETIMEDOUT);
    expect_eq(fi_cntr_wait(counter, 1, 2), -FI_ETIMEDOUT);
    std::jthread waiter = blocked_in([&] {
      must(fi_cntr_wait(counter, 2, -1));
      expect_eq(fi_cntr_read(counter), 2);
    });
    must(fi_cntr_add(counter, 1));
    must(fi_cntr_set(counter, 2));
    waiter.join();
    waiter = blocked_in([&] { expect_eq(fi_cntr_wait(counter, 3, patience_ms), -FI_EAVAIL); });
    must(fi_cntr_adderr(counter, 1));
  }
}

TEST_P(Counter, AWaitEndsOnceForAFailureThatAnotherCallCounted) {
  const auto writes = here.open_counter();
  const Port port(here, {.writes = writes});
  must(fi_write(port, out.begin(), 8, nullptr, to_b, 0, 1, context(1)));
  failed(port.tx, 1, FI_EKEYREJECTED);
  expect_eq(fi_cntr_wait(writes, 1, patience_ms), -FI_EAVAIL);
  expect_eq(fi_cntr_wait(writes, 1, 0), -FI_ETIMEDOUT);
}

TEST_P(Counter, ThatWasResetIsNewsWhenItReachesItsOldValue) {
  const auto sends = here.open_counter(FI_WAIT_FD);
  const Port port(here, {.sends = sends});
  for (int round = 0; round < 2; ++round) {
    must(fi_cntr_set(sends, 0));
    deliver(port, {.peer = to_b});
    expect_eq(try_wait(here, sends->fid), -FI_EAGAIN);
  }
}

TEST(Waiting, OnADescriptorWorksThoughTheSettingsAskForManualProgress) {
  const Variable manual("HEADWAY_PROGRESS", "manual");
  const Node here;
  const Node there;
  const auto cq = there.open_cq(FI_WAIT_FD);
  const Port from(here);
  const Port to(there, {.rx = cq});
  receive(to, {});
  must(try_wait(there, cq->fid));
  send(from, {.peer = here.insert(to.name())});
  expect(readable(wait_descriptor(cq->fid), patience_ms));
}

TEST_P(Counter, CountsEachOperationOnceByItsKindWithOrWithoutAnEntry) {
  const auto region = there.expose(in, 1);
  for (const std::uint64_t bind_flags : {0ULL, FI_SELECTIVE_COMPLETION}) {
    const std::array counters{here.open_counter(), here.open_counter(), here.open_counter(),
                              here.open_counter()};
    const auto& [sends, receives, reads, writes] = counters;
    const Port port(here, {0, 0, 0, bind_flags, {}, {}, {}, sends, receives, reads, writes});
    const fi_addr_t self = here.insert(port.name());
    std::array<std::uint64_t, 4> words{};
    for (const std::uint64_t kind : kinds) {
      send(port, {.kind = kind, .peer = self});
      receive(port, {.kind = kind});
    }
    must(fi_inject(port, nullptr, 0, to_b));
    must(fi_write(port, out.begin(), 8, nullptr, to_b, 0, 1, nullptr));
    must(fi_inject_write(port, out.begin(), 8, to_b, 8, 1));
    must(fi_writedata(port, out.begin(), 8, nullptr, 0, to_b, 16, 1, nullptr));
    must(fi_atomic(port, out.begin(), 3, nullptr, to_b, 32, 1, FI_UINT64, FI_SUM, nullptr));
    must(fi_inject_atomic(port, out.begin(), 1, to_b, 64, 1, FI_UINT64, FI_SUM));
    must(fi_read(port, words.data(), 8, nullptr, to_b, 72, 1, nullptr));
    must(fi_fetch_atomic(port, out.begin(), 2, nullptr, &words[1], nullptr, to_b, 80, 1, FI_UINT64,
                         FI_SUM, nullptr));
    must(fi_compare_atomic(port, out.begin(), 1, nullptr, out.begin(), nullptr, &words[3], nullptr,
                           to_b, 96, 1, FI_UINT64, FI_CSWAP, nullptr));
    const std::array<std::uint64_t, 4> expected{3, 2, 3, 5};
    for (std::size_t index = 0; index < 4; ++index) {
      must(fi_cntr_wait(counters.at(index), expected.at(index), patience_ms));
    }
    must(fi_inject_write(port, out.begin(), 8, to_b, 0, 2));
    expect(eventually([&, &failing = writes] { return fi_cntr_readerr(failing) == 1; }));
    for (std::size_t index = 0; index < 4; ++index) {
      expect_eq(fi_cntr_read(counters.at(index)), expected.at(index));
      expect_eq(fi_cntr_readerr(counters.at(index)), index == 3);
    }
  }
}

TEST(EventQueue, GivesBackWhatTheProgramWrote) {
  const Node node;
  for (const fi_wait_obj wait : blocking_waits) {
    const auto eq = node.open_eq(wait);
    std::uint32_t event = 0;
    fi_eq_entry entry{};
    constexpr std::size_t size = sizeof entry;
    const auto write = [&](std::uint64_t data) {
      const fi_eq_entry written{&eq->fid, context(1), data};
      expect_eq(fi_eq_write(eq, FI_NOTIFY, &written, size, 0), size);
    };
    fi_eq_err_entry error{};
    expect_eq(fi_eq_read(eq, &event, &entry, size, 0), -FI_EAGAIN);
    expect_eq(fi_eq_sread(eq, &event, &entry, size, 2, 0), -FI_EAGAIN);
    write(1);
    write(2);
    expect_eq(fi_eq_readerr(eq, &error, 0), -FI_EAGAIN);
    expect_eq(fi_eq_read(eq, &event, &entry, size - 1, 0), -FI_ETOOSMALL);
    for (const std::uint64_t flags : {FI_PEEK, 0ULL}) {
      expect_eq(fi_eq_read(eq, &event, &entry, size, flags), size);
      expect_eq(entry.data, 1);
    }
    expect_eq(fi_eq_sread(eq, &event, &entry, size, -1, 0), size);
    expect_eq(entry.data, 2);
    std::jthread reader =
        blocked_in([&] { expect_eq(fi_eq_sread(eq, &event, &entry, size, -1, 0), size); });
    write(3);
    reader.join();
    expect_eq(event, FI_NOTIFY);
    expect_eq(entry.context, context(1));
    expect_eq(entry.data, 3);
    expect(*fi_eq_strerror(eq, FI_ENETDOWN, nullptr, nullptr, 0) != '\0');
    if (wait != FI_WAIT_FD) continue;
    must(try_wait(node, eq->fid));
    expect(!readable(wait_descriptor(eq->fid), 0));
    write(4);
    expect(readable(wait_descriptor(eq->fid), patience_ms));
    expect_eq(try_wait(node, eq->fid), -FI_EAGAIN);
  }
}

TEST(EventQueue, IsAllThatBindsToADomainAndReportsRegistrationsIfAsked) {
  for (const std::uint64_t flags : {0ULL, FI_REG_MR}) {
    Node node;
    const auto eq = node.open_eq();
    expect_eq(fi_domain_bind(node.domain, &node.av->fid, 0), -FI_EINVAL);
    expect_eq(fi_domain_bind(node.domain, &node.open_cq()->fid, 0), -FI_EINVAL);
    expect_eq(fi_domain_bind(node.domain, &eq->fid, FI_PEEK), -FI_EBADFLAGS);
    must(fi_domain_bind(node.domain, &eq->fid, flags));
    expect_eq(fi_domain_bind(node.domain, &node.open_eq()->fid, 0), -FI_EINVAL);
    expect_eq(fi_close(&eq->fid), -FI_EBUSY);

    Owned<fid_mr> region;
    must(fi_mr_reg(node.domain, context(0), 8, remote_access, 0, 1, 0, region.out(), context(1)));
    std::uint32_t event = 0;
    fi_eq_entry entry{};
    if (flags != 0) {
      expect_eq(fi_eq_sread(eq, &event, &entry, sizeof entry, patience_ms, 0), sizeof entry);
      expect_eq(event, FI_MR_COMPLETE);
      expect_eq(entry.fid, &region->fid);
      expect_eq(entry.context, context(1));
    }
    expect_eq(fi_eq_read(eq, &event, &entry, sizeof entry, 0), -FI_EAGAIN);
    region.close();
    node.av.close();
    node.domain.close();
  }
}

TEST(EventQueue, IsBusyWhileBoundToAnEndpoint) {
  const Node node;
  const auto eq = node.open_eq();
  const auto ep = node.open_endpoint();
  must(fi_ep_bind(ep, &eq->fid, 0));
  expect_eq(fi_close(&eq->fid), -FI_EBUSY);
}

}  // namespace
}  // namespace headway::test
