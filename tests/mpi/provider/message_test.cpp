// fi_msg(3) and fi_tagged(3): each form of send and receive, and when they complete.
#include <algorithm>

#include "traffic.hpp"

namespace headway::test {
namespace {

using Messages = Pair;
OVER_EACH_TRANSPORT(Messages);

enum class Form { plain, vector, message, data, message_data, inject, inject_data };
constexpr std::uint64_t wide_tag = 0x8000'0000'0000'0001;

// Cuts `bytes` into `iov_limit` uneven pieces, of which the first is empty.
std::array<iovec, iov_limit> pieces_of(std::span<std::byte> bytes) {
  std::array<iovec, iov_limit> pieces{};
  for (std::size_t index = 0; index < iov_limit; ++index) {
    const std::size_t size = index + 1 == iov_limit ? bytes.size() : bytes.size() * index / 40;
    pieces.at(index) = {bytes.data(), size};
    bytes = bytes.subspan(size);
  }
  return pieces;
}

ssize_t send_in(Form form, std::uint64_t kind, fid_ep* ep, std::span<std::byte> bytes,
                fi_addr_t to) {
  const bool tagged = kind == FI_TAGGED;
  const auto pieces = pieces_of(bytes);
  const std::byte* data = bytes.data();
  const std::size_t size = bytes.size();
  switch (form) {
    case Form::plain:
      return tagged ? fi_tsend(ep, data, size, nullptr, to, wide_tag, context(1))
                    : fi_send(ep, data, size, nullptr, to, context(1));
    case Form::vector:
      return tagged ? fi_tsendv(ep, pieces.data(), nullptr, iov_limit, to, wide_tag, context(1))
                    : fi_sendv(ep, pieces.data(), nullptr, iov_limit, to, context(1));
    case Form::data:
      return tagged ? fi_tsenddata(ep, data, size, nullptr, cq_data, to, wide_tag, context(1))
                    : fi_senddata(ep, data, size, nullptr, cq_data, to, context(1));
    case Form::inject:
      return tagged ? fi_tinject(ep, data, size, to, wide_tag) : fi_inject(ep, data, size, to);
    case Form::inject_data:
      return tagged ? fi_tinjectdata(ep, data, size, cq_data, to, wide_tag)
                    : fi_injectdata(ep, data, size, cq_data, to);
    default:
      return try_send(
          ep, {kind, bytes, to, wide_tag, 0, 1, form == Form::message ? 0 : FI_REMOTE_CQ_DATA});
  }
}

ssize_t receive_in(Form form, std::uint64_t kind, fid_ep* ep, std::span<std::byte> bytes) {
  constexpr fi_addr_t any = FI_ADDR_UNSPEC;
  const bool tagged = kind == FI_TAGGED;
  const auto pieces = pieces_of(bytes);
  switch (form) {
    case Form::plain:
      return tagged
                 ? fi_trecv(ep, bytes.data(), bytes.size(), nullptr, any, wide_tag, 0, context(2))
                 : fi_recv(ep, bytes.data(), bytes.size(), nullptr, any, context(2));
    case Form::vector:
      return tagged ? fi_trecvv(ep, pieces.data(), nullptr, iov_limit, any, wide_tag, 0, context(2))
                    : fi_recvv(ep, pieces.data(), nullptr, iov_limit, any, context(2));
    default: return try_receive(ep, {kind, bytes, any, wide_tag, 0, 2});
  }
}

TEST_P(Messages, EveryFormOfSendMeetsEveryFormOfReceive) {
  const auto check = [&](std::uint64_t kind, Form sending, Form receiving, std::size_t size) {
    SCOPED_TRACE(testing::Message() << "kind " << kind << ", forms " << static_cast<int>(sending)
                                    << " and " << static_cast<int>(receiving) << ", size " << size);
    const bool injects = sending >= Form::inject;
    if (injects && size > inject_size) {
      return expect_eq(send_in(sending, kind, a, out.first(size), to_b), -FI_EMSGSIZE);
    }
    must(receive_in(receiving, kind, b, in.first(size + 8)));
    must(send_in(sending, kind, a, out.first(size), to_b));
    const Entry entry = completed(b.rx, 2);
    const bool has_data = sending >= Form::data && sending != Form::inject;
    expect_eq(entry.flags, kind | FI_RECV | (has_data ? FI_REMOTE_CQ_DATA : 0));
    expect_eq(entry.len, size);
    expect_eq(entry.source, to_a);
    if (has_data) expect_eq(entry.data, cq_data);
    if (kind == FI_TAGGED) expect_eq(entry.tag, wide_tag);
    expect_arrived(size);
    if (!injects) expect_eq(completed(a.tx, 1).flags, kind | FI_SEND);
    expect_empty(a.tx);
  };
  for (const std::uint64_t kind : kinds) {
    for (const Form sending : {Form::plain, Form::vector, Form::message, Form::data,
                               Form::message_data, Form::inject, Form::inject_data}) {
      for (const Form receiving : {Form::plain, Form::vector, Form::message}) {
        for (const std::size_t size :
             std::array<std::size_t, 6>{0, 1, inject_size, inject_size + 1, 64_KiB, large}) {
          check(kind, sending, receiving, size);
        }
      }
    }
  }
}

TEST_P(Messages, WaitForTheirReceivesInTheOrderSent) {
  const std::array<std::size_t, 5> sizes{large, 0, 64_KiB, large - 1, 7};
  for (const std::uint64_t kind : kinds) {
    for (const std::size_t size : sizes) send(a, {kind, out.first(size), to_b});
    expect_quiet(b.rx);
    for (const std::size_t size : sizes) {
      receive(b, {.kind = kind, .bytes = in, .id = 2});
      expect_eq(completed(b.rx, 2).len, size);
      expect_arrived(size);
    }
    for (std::size_t count = 0; count < sizes.size(); ++count) completed(a.tx, 0);
  }
}

TEST_P(Messages, AnInjectedBufferIsFreeAtOnce) {
  for (const std::uint64_t kind : kinds) {
    // The first of these precede the connection.
    const Bytes scratch = pattern(inject_size, seed);
    must(send_in(Form::inject, kind, a, scratch, to_b));
    send(a, {kind, scratch, to_b, wide_tag, 0, 1, FI_INJECT});
    send(a, {kind, scratch, to_b, wide_tag, 0, 1, FI_INJECT | FI_MATCH_COMPLETE});
    wipe(scratch);
    for (int count = 0; count < 3; ++count) {
      must(receive_in(Form::plain, kind, b, in));
      completed(b.rx, 2);
      expect_arrived(inject_size);
    }
    completed(a.tx, 1);
    completed(a.tx, 1);
    expect_eq(try_send(a, {kind, out.first(inject_size + 1), to_b, 0, 0, 0, FI_INJECT}),
              -FI_EMSGSIZE);
  }
}

TEST_P(Messages, BadArgumentsAreRefusedWithoutAnEntry) {
  for (const std::uint64_t kind : kinds) {
    for (const std::uint64_t flag : {FI_FENCE, FI_TRIGGER, FI_MULTICAST, FI_COMMIT_COMPLETE}) {
      expect_eq(try_send(a, {.kind = kind, .peer = to_b, .flags = flag}), -FI_EBADFLAGS);
      expect_eq(try_receive(a, {.kind = kind, .flags = flag}), -FI_EBADFLAGS);
    }
  }
  expect_eq(try_receive(a, {.bytes = in, .flags = FI_MULTI_RECV}), -FI_EBADFLAGS);
  expect_eq(try_receive(a, {.flags = FI_DISCARD}), -FI_EBADFLAGS);
  expect_eq(try_receive(a, {.id = 9, .flags = FI_CLAIM}), -FI_EINVAL);
  const std::array<iovec, iov_limit + 1> many{};
  expect_eq(fi_sendv(a, many.data(), nullptr, many.size(), to_b, nullptr), -FI_EINVAL);
  expect_eq(fi_trecvv(a, many.data(), nullptr, many.size(), to_b, 0, 0, nullptr), -FI_EINVAL);
  const std::size_t too_large = here.info->ep_attr->max_msg_size + 1;
  expect_eq(fi_tsend(a, out.begin(), too_large, nullptr, to_b, 0, nullptr), -FI_EMSGSIZE);
  expect_empty(a.tx);
  expect_empty(a.rx);
}

TEST_P(Messages, TruncationFailsTheReceiveAlone) {
  for (const std::uint64_t kind : kinds) {
    for (const std::size_t size : {std::size_t{100}, large}) {
      for (const Form form : {Form::plain, Form::vector}) {
        for (const std::size_t room : {std::size_t{0}, size - 1}) {
          must(send_in(Form::data, kind, a, out.first(size), to_b));
          must(receive_in(form, kind, b, in.first(room)));
          const Entry entry = failed(b.rx, 2, FI_ETRUNC);
          expect_eq(entry.flags, kind | FI_RECV | FI_REMOTE_CQ_DATA);
          expect_eq(entry.len, room);
          expect_eq(entry.olen, size - room);
          expect_eq(entry.data, cq_data);
          if (kind == FI_TAGGED) expect_eq(entry.tag, wide_tag);
          expect_arrived(room);
          completed(a.tx, 1);
        }
      }
    }
  }
}

TEST_P(Messages, OnlyMatchCompletionAndLargeSendsAwaitTheReceive) {
  for (const std::uint64_t level :
       {0ULL, FI_INJECT_COMPLETE, FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE | FI_MORE}) {
    send(a, {.bytes = out.first(64_KiB), .peer = to_b, .tag = 9, .id = 1, .flags = level});
    completed(a.tx, 1);
  }
  const Port matching(here, {.tx_flags = FI_MATCH_COMPLETE});
  must(fi_tsend(matching, nullptr, 0, nullptr, to_b, 1, context(1)));
  send(a, {.peer = to_b, .tag = 2, .id = 2, .flags = FI_MATCH_COMPLETE});
  send(a, {.bytes = out, .peer = to_b, .tag = 3, .id = 3});
  expect_quiet(a.tx);
  expect_empty(matching.tx);
  for (const std::uint64_t tag : {3U, 2U, 1U}) {
    receive(b, {.bytes = in, .tag = tag});
    completed(tag == 1 ? matching.tx : a.tx, tag);
    completed(b.rx, 0);
  }
}

TEST_P(Messages, DeliveryCompletionMeansThatAPostedBufferIsFilled) {
  for (const std::size_t size : {std::size_t{8}, 64_KiB, large}) {
    receive(b, {.bytes = in});
    deliver(a, {.bytes = out.first(size), .peer = to_b});
    expect(peek(in.begin()[size - 1]) == out.begin()[size - 1]);
    completed(b.rx, 0);
    expect_arrived(size);
  }
}

TEST_P(Messages, SelectiveCompletionReportsWhatAsksAndWhatFails) {
  for (const std::uint64_t defaults : {0ULL, FI_COMPLETION}) {
    const Shape shape{
        .tx_flags = defaults, .rx_flags = defaults, .bind_flags = FI_SELECTIVE_COMPLETION};
    const Port sender(here, shape);
    const Port receiver(there, shape);
    const fi_addr_t to = here.insert(receiver.name());
    for (const std::uint64_t kind : kinds) {
      // Short forms follow the endpoint's flags, and the others only their own.
      must(receive_in(Form::plain, kind, receiver, {}));
      must(send_in(Form::plain, kind, sender, {}, to));
      if (defaults != 0) completed(sender.tx, 1);
      if (defaults != 0) completed(receiver.rx, 2);
      receive(receiver, {.kind = kind, .id = 3});
      send(sender, {.kind = kind, .peer = to, .id = 3});
      receive(receiver, {.kind = kind, .tag = wide_tag, .id = 4, .flags = FI_COMPLETION});
      must(send_in(Form::inject, kind, sender, {}, to));
      completed(receiver.rx, 4);
      receive(receiver, {.kind = kind, .id = 5});
      deliver(sender, {.kind = kind, .bytes = out.first(1), .peer = to, .id = 5});
      failed(receiver.rx, 5, FI_ETRUNC);
      expect_empty(sender.tx);
      expect_empty(receiver.rx);
    }
  }
}

TEST_P(Messages, NewOperationFlagsApplyToLaterCalls) {
  const Port sender(here, {.bind_flags = FI_SELECTIVE_COMPLETION});
  must(fi_send(sender, nullptr, 0, nullptr, to_b, context(1)));
  std::uint64_t flags = FI_TRANSMIT | FI_COMPLETION;
  must(fi_control(&sender.ep->fid, FI_SETOPSFLAG, &flags));
  must(fi_send(sender, nullptr, 0, nullptr, to_b, context(2)));
  completed(sender.tx, 2);
  expect_empty(sender.tx);
}

TEST_P(Messages, MoveWhileTheReceiverMakesNoCall) {
  const Bytes sent = pattern(8_MiB, seed);
  const Bytes received(sent.size());
  receive(b, {.bytes = received});
  deliver(a, {.bytes = sent, .peer = to_b});
  completed(b.rx, 0);
  expect(holds(received, seed));
}

TEST_P(Messages, MoveWhileTheSenderMakesNoCall) {
  send(a, {.bytes = out, .peer = to_b});
  receive(b, {.bytes = in});
  completed(b.rx, 0);
  expect_arrived(large);
  completed(a.tx, 0);
}

using MultiReceive = Pair;
OVER_EACH_TRANSPORT(MultiReceive);

void set_minimum(fid_ep* ep, std::size_t minimum) {
  must(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum, sizeof minimum));
}

void expect_release(fid_cq* cq, int id, Where where = Where::current()) {
  expect_eq(completed(cq, id, where).flags, FI_MULTI_RECV, where);
}

TEST_P(MultiReceive, PacksMessagesUntilTooLittleIsLeft) {
  set_minimum(b, 64);
  const std::array<std::size_t, 4> sizes{13, 0, 100_KiB, 40};
  const std::array<std::size_t, 4> offsets{0, 16, 16, 16 + 100_KiB};
  const auto post = [&] {
    receive(b, {.kind = FI_MSG, .bytes = in.first(100_KiB + 100), .id = 1, .flags = FI_MULTI_RECV});
  };
  for (const bool posted_first : {true, false}) {
    if (posted_first) post();
    for (const std::size_t size : sizes) {
      send(a, {.kind = FI_MSG, .bytes = out.first(size), .peer = to_b, .flags = FI_REMOTE_CQ_DATA});
    }
    if (!posted_first) {
      expect_quiet(b.rx);
      post();
    }
    // A small message may finish before a large one that was matched earlier.
    std::size_t total = 0;
    for (std::size_t count = 0; count < sizes.size(); ++count) {
      const Entry entry = completed(b.rx, 1);
      const auto index = std::ranges::find(sizes, entry.len) - sizes.begin();
      expect_eq(entry.flags, FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA);
      expect_eq(entry.data, cq_data);
      expect_eq(entry.source, to_a);
      expect_eq(entry.buf, in.begin() + offsets.at(static_cast<std::size_t>(index)));
      expect(holds({static_cast<std::byte*>(entry.buf), entry.len}, seed));
      total += entry.len;
      completed(a.tx, 0);
    }
    expect_eq(total, 100_KiB + 53);
    expect_release(b.rx, 1);
    wipe(in);
  }
}

TEST_P(MultiReceive, BuffersFillInTheOrderPosted) {
  const Port port(there, {.rx_flags = FI_MULTI_RECV});
  const fi_addr_t to = here.insert(port.name());
  set_minimum(port, 32);
  for (std::size_t id = 0; id < 2; ++id) {
    must(fi_recv(port, in.begin() + id * 64, 64, nullptr, FI_ADDR_UNSPEC, context(id)));
  }
  deliver(a, {.bytes = out.first(32), .peer = to});  // Tagged, so it is not for them.
  for (std::size_t count = 0; count < 4; ++count) must(fi_inject(a, out.begin(), 32, to));
  for (std::size_t count = 0; count < 4; ++count) {
    expect_eq(completed(port.rx, count / 2).buf, in.begin() + count * 32);
    if (count % 2 == 1) expect_release(port.rx, static_cast<int>(count / 2));
  }
  expect_empty(port.rx);
}

TEST_P(MultiReceive, AMessageThatDoesNotFitGoesToTheNextBuffer) {
  set_minimum(b, 8);
  receive(b, {.kind = FI_MSG, .bytes = in.from(100).first(64), .id = 1, .flags = FI_MULTI_RECV});
  receive(b, {.kind = FI_MSG, .bytes = in.first(64), .id = 2});
  must(fi_inject(a, out.begin(), 40, to_b));
  completed(b.rx, 1);
  must(fi_inject(a, out.begin(), 40, to_b));
  expect_release(b.rx, 1);
  completed(b.rx, 2);
  expect_arrived(40);
}

TEST_P(MultiReceive, TheReleaseIsReportedEvenIfMessagesAreNot) {
  const Port port(there, {.bind_flags = FI_SELECTIVE_COMPLETION});
  set_minimum(port, 8);
  receive(port, {.kind = FI_MSG, .bytes = in.first(8), .id = 1, .flags = FI_MULTI_RECV});
  must(fi_inject(a, out.begin(), 8, here.insert(port.name())));
  expect_release(port.rx, 1);
  expect_arrived(8);
}

TEST_P(MultiReceive, AMessageThatOverrunsTheBufferIsTruncated) {
  set_minimum(b, 8);
  receive(b, {.kind = FI_MSG, .bytes = in.first(64), .id = 1, .flags = FI_MULTI_RECV});
  must(fi_inject(a, out.begin(), 100, to_b));
  const Entry entry = failed(b.rx, 1, FI_ETRUNC);
  expect_eq(entry.buf, in.begin());
  expect_eq(entry.olen, 36);
  expect_release(b.rx, 1);
  expect_arrived(64);
}

TEST_P(MultiReceive, CancellingGivesTheBufferBack) {
  receive(b, {.kind = FI_MSG, .bytes = in, .id = 1, .flags = FI_MULTI_RECV});
  must(fi_inject(a, out.begin(), 8, to_b));
  completed(b.rx, 1);
  must(fi_cancel(&b.ep->fid, context(1)));
  expect_eq(failed(b.rx, 1, FI_ECANCELED).flags & FI_MULTI_RECV, FI_MULTI_RECV);
  deliver(a, {FI_MSG, out.first(8), to_b});
  expect_empty(b.rx);
  expect_arrived(8);
}

}  // namespace
}  // namespace headway::test
