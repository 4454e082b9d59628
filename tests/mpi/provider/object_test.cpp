// fi_fabric(3), fi_domain(3), fi_endpoint(3) and fi_cm(3): opening, binding, options and closing.
#include <rdma/fi_collective.h>

#include "traffic.hpp"

namespace headway::test {
namespace {

class Objects : public testing::Test {
 protected:
  Node node;
};

TEST_F(Objects, KeepTheirClassAndContext) {
  const auto check = [](const fid& object, std::size_t fclass) {
    expect_eq(object.fclass, fclass);
    expect_eq(object.context, context(fclass));
  };
  Owned<fid_fabric> fabric;
  must(fi_fabric(node.info->fabric_attr, fabric.out(), context(FI_CLASS_FABRIC)));
  check(fabric->fid, FI_CLASS_FABRIC);
  Owned<fid_domain> domain;
  must(fi_domain(fabric, node.info, domain.out(), context(FI_CLASS_DOMAIN)));
  check(domain->fid, FI_CLASS_DOMAIN);
  fi_eq_attr eq_attributes{};
  Owned<fid_eq> eq;
  must(fi_eq_open(fabric, &eq_attributes, eq.out(), context(FI_CLASS_EQ)));
  check(eq->fid, FI_CLASS_EQ);
  fi_av_attr av_attributes{};
  Owned<fid_av> av;
  must(fi_av_open(domain, &av_attributes, av.out(), context(FI_CLASS_AV)));
  check(av->fid, FI_CLASS_AV);
  expect(av_attributes.type != FI_AV_UNSPEC);
  fi_cq_attr cq_attributes{};
  Owned<fid_cq> cq;
  must(fi_cq_open(domain, &cq_attributes, cq.out(), context(FI_CLASS_CQ)));
  check(cq->fid, FI_CLASS_CQ);
  fi_cntr_attr counter_attributes{};
  Owned<fid_cntr> counter;
  must(fi_cntr_open(domain, &counter_attributes, counter.out(), context(FI_CLASS_CNTR)));
  check(counter->fid, FI_CLASS_CNTR);
  Owned<fid_mr> region;
  must(fi_mr_reg(domain, context(0), 8, FI_SEND, 0, 1, 0, region.out(), context(FI_CLASS_MR)));
  check(region->fid, FI_CLASS_MR);
  Owned<fid_ep> srx;
  must(fi_srx_context(domain, node.info->rx_attr, srx.out(), context(FI_CLASS_SRX_CTX)));
  check(srx->fid, FI_CLASS_SRX_CTX);
  Owned<fid_ep> ep;
  must(fi_endpoint(domain, node.info, ep.out(), context(FI_CLASS_EP)));
  check(ep->fid, FI_CLASS_EP);
}

TEST_F(Objects, AParentIsBusyWhileItHasAnyChild) {
  node.av.close();
  const auto busy_with = [&](auto /*child*/, Where where = Where::current()) {
    must(fi_close(&node.domain->fid) + FI_EBUSY, where);
  };
  const Bytes memory(8);
  busy_with(node.open_av(FI_AV_MAP));
  busy_with(node.open_cq());
  busy_with(node.open_counter());
  busy_with(node.open_srx());
  busy_with(node.open_endpoint());
  busy_with(node.expose(memory, 1));
  expect_eq(fi_close(&node.fabric->fid), -FI_EBUSY);
  node.domain.close();
  const Owned<fid_eq> eq = node.open_eq();
  expect_eq(fi_close(&node.fabric->fid), -FI_EBUSY);
}

TEST_F(Objects, WhatIsBoundIsBusyUntilItsLastEndpointCloses) {
  const auto cq = node.open_cq();
  const auto counter = node.open_counter();
  const auto srx = node.open_srx();
  const Shape shape{.tx = cq, .rx = cq, .srx = srx, .sends = counter, .reads = counter};
  Port first(node, shape);
  Port second(node, shape);
  for (Port* port : {&first, &second}) {
    for (fid* bound : {&cq->fid, &counter->fid, &srx->fid, &node.av->fid}) {
      expect_eq(fi_close(bound), -FI_EBUSY);
    }
    port->ep.close();
  }
}

TEST_F(Objects, ADomainOrEndpointRefusesInfoThatItCannotMeet) {
  Owned<fid_domain> domain;
  Owned<fid_ep> ep;
  node.info->ep_attr->type = FI_EP_MSG;
  expect_eq(fi_endpoint(node.domain, node.info, ep.out(), nullptr), -FI_EINVAL);
  node.info->ep_attr->type = FI_EP_RDM;
  node.info->caps |= FI_HMEM;
  expect_eq(fi_endpoint(node.domain, node.info, ep.out(), nullptr), -FI_EINVAL);
  expect_eq(fi_domain(node.fabric, node.info, domain.out(), nullptr), -FI_EINVAL);
  expect_eq(fi_endpoint(node.domain, nullptr, ep.out(), nullptr), -FI_EINVAL);
}

TEST_F(Objects, EnablingNeedsAnAddressVectorAndBothQueues) {
  const auto cq = node.open_cq();
  for (const std::uint64_t first : {FI_TRANSMIT, FI_RECV}) {
    const auto ep = node.open_endpoint();
    must(fi_ep_bind(ep, &node.av->fid, 0));
    must(fi_ep_bind(ep, &cq->fid, first));
    expect_eq(fi_enable(ep), -FI_ENOCQ);
    must(fi_ep_bind(ep, &cq->fid, first ^ (FI_TRANSMIT | FI_RECV)));
    expect_eq(fi_enable(ep), 0);
  }
  const auto ep = node.open_endpoint();
  must(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
  expect_eq(fi_enable(ep), -FI_ENOAV);
}

TEST_F(Objects, AnEndpointThatOnlySendsNeedsNoReceiveQueue) {
  const auto cq = node.open_cq();
  Owned<fid_ep> ep;
  must(fi_endpoint(node.domain, query(hints_for(FI_MSG | FI_SEND)), ep.out(), nullptr));
  must(fi_ep_bind(ep, &node.av->fid, 0));
  must(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT));
  expect_eq(fi_enable(ep), 0);
}

TEST_F(Objects, BadBindingsAreRefused) {
  const Node stranger;
  const auto foreign_cq = stranger.open_cq();
  const auto cq = node.open_cq();
  const auto other_cq = node.open_cq();
  const auto counter = node.open_counter();
  const auto other_counter = node.open_counter();
  const auto other_av = node.open_av(FI_AV_MAP);
  const auto ep = node.open_endpoint();
  expect_eq(fi_ep_bind(ep, &node.fabric->fid, 0), -FI_EINVAL);
  expect_eq(fi_ep_bind(ep, &foreign_cq->fid, FI_RECV), -FI_EDOMAIN);
  expect_eq(fi_ep_bind(ep, &stranger.av->fid, 0), -FI_EDOMAIN);
  expect_eq(fi_ep_bind(ep, &cq->fid, FI_RECV | FI_PEEK), -FI_EBADFLAGS);
  expect_eq(fi_ep_bind(ep, &cq->fid, FI_SELECTIVE_COMPLETION), -FI_EBADFLAGS);
  expect_eq(fi_ep_bind(ep, &counter->fid, FI_REMOTE_WRITE), -FI_EBADFLAGS);
  must(fi_ep_bind(ep, &node.av->fid, 0));
  must(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
  must(fi_ep_bind(ep, &counter->fid, FI_WRITE));
  expect_eq(fi_ep_bind(ep, &other_av->fid, 0), -FI_EINVAL);
  expect_eq(fi_ep_bind(ep, &other_cq->fid, FI_RECV), -FI_EINVAL);
  expect_eq(fi_ep_bind(ep, &other_counter->fid, FI_READ | FI_WRITE), -FI_EINVAL);
  must(fi_enable(ep));
  expect_eq(fi_ep_bind(ep, &other_counter->fid, FI_SEND), -FI_EOPBADSTATE);
}

// Checks what one call of each family returns, for those that `wanted` names.
void expect_each_call(fid_ep* ep, std::uint64_t wanted, fi_addr_t peer, int error,
                      Where where = Where::current()) {
  std::uint64_t word = 0;
  const auto call = [&](std::uint64_t family, const auto& post) {
    if ((wanted & family) == family) expect_eq(post(), -error, where);
  };
  call(FI_MSG | FI_SEND, [&] { return fi_send(ep, &word, 8, nullptr, peer, nullptr); });
  call(FI_MSG | FI_SEND, [&] { return fi_inject(ep, &word, 8, peer); });
  call(FI_MSG | FI_RECV, [&] { return fi_recv(ep, &word, 8, nullptr, peer, nullptr); });
  call(FI_TAGGED | FI_SEND, [&] { return fi_tsend(ep, &word, 8, nullptr, peer, 0, nullptr); });
  call(FI_TAGGED | FI_SEND, [&] { return fi_tinjectdata(ep, &word, 8, 0, peer, 0); });
  call(FI_TAGGED | FI_RECV, [&] { return fi_trecv(ep, &word, 8, nullptr, peer, 0, 0, nullptr); });
  call(FI_TAGGED | FI_RECV, [&] { return try_receive(ep, {.peer = peer, .flags = FI_PEEK}); });
  call(FI_RMA | FI_READ, [&] { return fi_read(ep, &word, 8, nullptr, peer, 0, 1, nullptr); });
  call(FI_RMA | FI_WRITE, [&] { return fi_write(ep, &word, 8, nullptr, peer, 0, 1, nullptr); });
  call(FI_RMA | FI_WRITE, [&] { return fi_inject_write(ep, &word, 8, peer, 0, 1); });
  call(FI_ATOMIC | FI_WRITE,
       [&] { return fi_inject_atomic(ep, &word, 1, peer, 0, 1, FI_UINT64, FI_SUM); });
}

TEST_F(Objects, DataCallsNeedAnEnabledEndpoint) {
  const Port peer(node);
  const auto ep = node.open_endpoint();
  expect_each_call(ep, all_bits, node.insert(peer.name()), FI_EOPBADSTATE);
}

TEST_F(Objects, DataCallsNeedAKnownAddress) {
  const Port port(node);
  fi_addr_t removed = node.insert(port.name());
  must(fi_av_remove(node.av, &removed, 1, 0));
  expect_each_call(port, all_bits, removed, FI_EINVAL);
  expect_each_call(port, all_bits, 1'000'000, FI_EINVAL);
  expect_each_call(port, ~FI_RECV, FI_ADDR_UNSPEC, FI_EINVAL);
  expect_empty(port.tx);
  expect_empty(port.rx);
}

TEST_F(Objects, DataCallsNeedTheirCapability) {
  for (const std::uint64_t only : {FI_MSG, FI_TAGGED, FI_RMA, FI_ATOMIC}) {
    const Port port(node, {.caps = only});
    expect_each_call(port, ~only, node.insert(port.name()), FI_EOPNOTSUPP);
  }
  for (const std::uint64_t only : {FI_SEND | FI_READ, FI_RECV | FI_WRITE}) {
    const Port port(node, {.caps = primary_caps | only});
    expect_each_call(port, ~only, node.insert(port.name()), FI_EOPNOTSUPP);
  }
}

TEST_F(Objects, GetNameReportsItsSizeAndTruncates) {
  const Port port(node);
  const Name whole = port.name();
  expect(whole == port.name());
  expect(whole != Port(node).name());
  std::size_t size = 0;
  expect_eq(fi_getname(&port.ep->fid, nullptr, &size), -FI_ETOOSMALL);
  expect_eq(size, FI_NAME_MAX);
  const Bytes buffer(100);
  for (const std::size_t room : {10U, 100U}) {
    size = room;
    expect_eq(fi_getname(&port.ep->fid, buffer.begin(), &size), room == 10 ? -FI_ETOOSMALL : 0);
    expect_eq(size, FI_NAME_MAX);
    const std::size_t written = std::min(room, size);
    expect_eq(memcmp(buffer.begin(), whole.data(), written), 0);
    expect(untouched(buffer.from(written)));
  }
}

TEST_F(Objects, TheOnlyOptionIsTheMultiReceiveMinimum) {
  for (const auto& ep : {node.open_endpoint(), node.open_srx()}) {
    std::size_t value = 16384;
    std::size_t size = sizeof value;
    must(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &value, size));
    value = 0;
    must(fi_getopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &value, &size));
    expect_eq(value, 16384);
    expect_eq(size, sizeof value);
    expect_eq(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_BUFFERED_MIN, &value, size),
              -FI_ENOPROTOOPT);
    expect_eq(fi_getopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &value, &size),
              -FI_ENOPROTOOPT);
    expect_eq(fi_getopt(&ep->fid, 99, FI_OPT_MIN_MULTI_RECV, &value, &size), -FI_ENOPROTOOPT);
    size = 1;
    expect_eq(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &value, size),
              -FI_EINVAL);
    expect_eq(fi_getopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &value, &size),
              -FI_ETOOSMALL);
  }
}

TEST_F(Objects, OperationFlagsAreKeptForEachDirection) {
  const Port port(node, {.tx_flags = FI_DELIVERY_COMPLETE, .rx_flags = FI_COMPLETION});
  const auto get = [&](std::uint64_t direction) {
    std::uint64_t flags = direction;
    must(fi_control(&port.ep->fid, FI_GETOPSFLAG, &flags));
    return flags & ~direction;
  };
  const auto control = [&](int command, std::uint64_t flags) {
    return fi_control(&port.ep->fid, command, &flags);
  };
  expect_eq(get(FI_TRANSMIT), FI_DELIVERY_COMPLETE);
  must(control(FI_SETOPSFLAG, FI_TRANSMIT | FI_INJECT_COMPLETE));
  expect_eq(control(FI_SETOPSFLAG, FI_TRANSMIT | FI_FENCE), -FI_EBADFLAGS);
  for (const int command : {FI_GETOPSFLAG, FI_SETOPSFLAG}) {
    expect_eq(control(command, 0), -FI_EINVAL);
    expect_eq(control(command, FI_TRANSMIT | FI_RECV), -FI_EINVAL);
  }
  expect_eq(get(FI_TRANSMIT), FI_INJECT_COMPLETE);
  expect_eq(get(FI_RECV), FI_COMPLETION);
}

void expect_missing(Number result, Where where = Where::current()) {
  expect_eq(result, -FI_ENOSYS, where);
}

TEST_F(Objects, UnsupportedKindsOfObjectSaySo) {
  fid_pep* passive = nullptr;
  expect_missing(fi_passive_ep(node.fabric, node.info, &passive, nullptr));
  fi_wait_attr wait_attributes{};
  fid_wait* wait_set = nullptr;
  expect_missing(fi_wait_open(node.fabric, &wait_attributes, &wait_set));
  fi_poll_attr poll_attributes{};
  fid_poll* poll_set = nullptr;
  expect_missing(fi_poll_open(node.domain, &poll_attributes, &poll_set));
  fid_domain* domain = nullptr;
  expect_eq(fi_domain2(node.fabric, node.info, &domain, FI_PEER, nullptr), -FI_EBADFLAGS);
  fid_ep* ep = nullptr;
  expect_eq(fi_endpoint2(node.domain, node.info, &ep, FI_PEER_TRANSFER, nullptr), -FI_EBADFLAGS);
  expect_missing(fi_scalable_ep(node.domain, node.info, &ep, nullptr));
  fid_stx* stx = nullptr;
  expect_missing(fi_stx_context(node.domain, node.info->tx_attr, &stx, nullptr));
  fi_av_set_attr set_attributes{};
  fid_av_set* set = nullptr;
  expect_missing(fi_av_set(node.av, &set_attributes, &set, nullptr));
  fi_collective_attr collective{};
  expect_missing(fi_query_collective(node.domain, FI_BARRIER, &collective, 0));

  fid_av* av = nullptr;
  fi_av_attr named{};
  named.name = "shared";
  expect_missing(fi_av_open(node.domain, &named, &av, nullptr));
  fi_av_attr asynchronous{};
  asynchronous.flags = FI_EVENT;
  expect_missing(fi_av_open(node.domain, &asynchronous, &av, nullptr));

  for (const fi_wait_obj wait : {FI_WAIT_SET, FI_WAIT_MUTEX_COND, FI_WAIT_POLLFD}) {
    fi_cq_attr cq_attributes{};
    fi_cntr_attr counter_attributes{};
    fi_eq_attr eq_attributes{};
    cq_attributes.wait_obj = counter_attributes.wait_obj = eq_attributes.wait_obj = wait;
    fid_cq* cq = nullptr;
    fid_cntr* counter = nullptr;
    fid_eq* eq = nullptr;
    expect_missing(fi_cq_open(node.domain, &cq_attributes, &cq, nullptr));
    expect_missing(fi_cntr_open(node.domain, &counter_attributes, &counter, nullptr));
    expect_missing(fi_eq_open(node.fabric, &eq_attributes, &eq, nullptr));
  }
}

TEST_F(Objects, UnsupportedCallsOfEveryObjectSaySo) {
  const Bytes memory(8);
  const Port port(node);
  const auto eq = node.open_eq();
  const auto counter = node.open_counter();
  const auto srx = node.open_srx();
  const auto region = node.expose(memory, 1);
  for (fid* object : {&node.fabric->fid, &node.domain->fid, &node.av->fid, &eq->fid, &port.tx->fid,
                      &counter->fid, &srx->fid, &region->fid, &port.ep->fid}) {
    SCOPED_TRACE(object->fclass);
    void* operations = nullptr;
    fid* alias = nullptr;
    expect_missing(fi_open_ops(object, "none", 0, &operations, nullptr));
    expect_missing(fi_set_ops(object, "none", 0, &operations, nullptr));
    expect_missing(fi_alias(object, &alias, FI_TRANSMIT));
    expect_missing(fi_get_val(object, 0, &operations));
    expect_missing(fi_control(object, FI_FLUSH_WORK, nullptr));
    expect(fi_tostr(object, FI_TYPE_FID) != nullptr);
  }
  for (fid* object : {&node.fabric->fid, &node.av->fid, &eq->fid, &port.tx->fid, &counter->fid}) {
    expect_missing(object->ops->bind(object, &eq->fid, 0));
  }
  expect_missing(fi_mr_bind(region, &counter->fid, FI_REMOTE_WRITE));
}

TEST_F(Objects, UnsupportedCallsOfEndpointsSaySo) {
  const Port port(node);
  const auto srx = node.open_srx();
  Name name = port.name();
  std::size_t size = name.size();
  for (fid_ep* ep : std::array<fid_ep*, 2>{port, srx}) {
    fid_ep* opened = nullptr;
    fid_mc* group = nullptr;
    expect_missing(fi_tx_context(ep, 0, nullptr, &opened, nullptr));
    expect_missing(fi_rx_context(ep, 0, nullptr, &opened, nullptr));
    expect_missing(fi_setname(&ep->fid, name.data(), size));
    expect_missing(fi_getpeer(ep, name.data(), &size));
    expect_missing(fi_connect(ep, name.data(), nullptr, 0));
    expect_missing(fi_accept(ep, nullptr, 0));
    expect_missing(fi_shutdown(ep, 0));
    expect_missing(fi_join(ep, name.data(), 0, &group, nullptr));
    expect_missing(ep->cm->listen(nullptr));
    expect_missing(ep->cm->reject(nullptr, nullptr, nullptr, 0));
    expect_missing(ep->ops->rx_size_left(ep));
    expect_missing(ep->ops->tx_size_left(ep));

    std::byte* data = name.data();
    expect_missing(fi_barrier(ep, 0, nullptr));
    expect_missing(fi_barrier2(ep, 0, FI_COMPLETION, nullptr));
    expect_missing(ep->collective->msg(ep, nullptr, nullptr, nullptr, 0, 0));
    expect_missing(fi_broadcast(ep, data, 1, nullptr, 0, 0, FI_INT8, 0, nullptr));
    for (const auto call : {fi_alltoall, fi_allgather}) {
      expect_missing(call(ep, data, 1, nullptr, data, nullptr, 0, FI_INT8, 0, nullptr));
    }
    for (const auto call : {fi_allreduce, fi_reduce_scatter}) {
      expect_missing(call(ep, data, 1, nullptr, data, nullptr, 0, FI_INT8, FI_SUM, 0, nullptr));
    }
    for (const auto call : {fi_scatter, fi_gather}) {
      expect_missing(call(ep, data, 1, nullptr, data, nullptr, 0, 0, FI_INT8, 0, nullptr));
    }
    expect_missing(
        fi_reduce(ep, data, 1, nullptr, data, nullptr, 0, 0, FI_INT8, FI_SUM, 0, nullptr));
  }
}

TEST_F(Objects, ASharedReceiveContextTransmitsNothing) {
  const auto srx = node.open_srx();
  const Port port(node, {.srx = srx});
  expect_each_call(srx, ~FI_RECV, node.insert(port.name()), FI_EOPNOTSUPP);
}

// The settings are parsed by code that throws.
TEST(Settings, ABadOneFailsTheDomainWithACode) {
  const Variable memory("HEADWAY_EAGER_MEMORY", "lots");
  const Info info = query(hints_for());
  Owned<fid_fabric> fabric;
  must(fi_fabric(info->fabric_attr, fabric.out(), nullptr));
  Owned<fid_domain> domain;
  expect_eq(fi_domain(fabric, info, domain.out(), nullptr), -FI_EINVAL);
}

}  // namespace
}  // namespace headway::test
