#include "traffic.hpp"

namespace headway::test {
namespace {

template <class Call, class TaggedCall>
ssize_t post(Call call, TaggedCall tagged_call, fid_ep* ep, const Transfer& transfer) {
  const iovec piece{transfer.bytes.data(), transfer.bytes.size()};
  const std::size_t count = transfer.bytes.data() == nullptr ? 0 : 1;
  if (transfer.kind == FI_MSG) {
    const fi_msg message{&piece, nullptr, count, transfer.peer, context(transfer.id), cq_data};
    return call(ep, &message, transfer.flags);
  }
  const fi_msg_tagged message{
      &piece, nullptr, count, transfer.peer, transfer.tag, transfer.ignore, context(transfer.id),
      cq_data};
  return tagged_call(ep, &message, transfer.flags);
}

}  // namespace

fi_context* context(Number id) {
  static std::array<fi_context, 1024> contexts;
  return &contexts.at(static_cast<std::size_t>(id.value));
}

ssize_t try_send(fid_ep* ep, const Transfer& transfer) {
  return post(fi_sendmsg, fi_tsendmsg, ep, transfer);
}

ssize_t try_receive(fid_ep* ep, const Transfer& transfer) {
  return post(fi_recvmsg, fi_trecvmsg, ep, transfer);
}

void send(fid_ep* ep, const Transfer& transfer, Where where) {
  must(try_send(ep, transfer), where);
}

void receive(fid_ep* ep, const Transfer& transfer, Where where) {
  must(try_receive(ep, transfer), where);
}

void deliver(const Port& port, Transfer transfer, Where where) {
  transfer.flags |= FI_DELIVERY_COMPLETE | FI_COMPLETION;
  send(port, transfer, where);
  completed(port.tx, transfer.id, where);
}

Entry next_entry(fid_cq* cq, Where where) {
  Entry entry{};
  // An error entry begins with the fields of a tagged one.
  fi_cq_err_entry* fields = &entry;
  const ssize_t count = fi_cq_sreadfrom(cq, fields, 1, &entry.source, nullptr, patience_ms);
  if (count == 1) return entry;
  if (count != -FI_EAVAIL) must(count, where);
  expect_eq(fi_cq_readerr(cq, fields, 0), 1, where);
  entry.reason = fi_cq_strerror(cq, entry.prov_errno, entry.err_data, nullptr, 0);
  return entry;
}

Entry completed(fid_cq* cq, Number id, Where where) { return failed(cq, id, 0, where); }

Entry failed(fid_cq* cq, Number id, int error, Where where) {
  Entry entry = next_entry(cq, where);
  SCOPED_TRACE(entry.reason);
  expect_eq(-entry.err, -error, where);
  expect_eq(entry.op_context, context(id), where);
  expect(error == 0 || !entry.reason.empty(), where);
  return entry;
}

void expect_empty(fid_cq* cq, Where where) {
  fi_cq_tagged_entry entry{};
  expect_eq(fi_cq_read(cq, &entry, 1), -FI_EAGAIN, where);
}

void expect_quiet(fid_cq* cq, Where where) {
  fi_cq_tagged_entry entry{};
  expect_eq(fi_cq_sread(cq, &entry, 1, nullptr, moment_ms), -FI_EAGAIN, where);
}

std::jthread blocked_in(const std::function<void()>& body) {
  std::jthread thread([body] { EXPECT_NO_THROW(body()); });
  std::this_thread::sleep_for(moment / 4);
  return thread;
}

std::string transport_name(const testing::TestParamInfo<const char*>& info) { return info.param; }

Pair::Pair() = default;
Pair::~Pair() = default;

void Pair::expect_arrived(std::size_t size, Where where) {
  expect(holds(in.first(size), seed), where);
  expect(untouched(in.from(size).first(8)), where);
  wipe(in.first(size));
}

}  // namespace headway::test
