#include "objects.hpp"

#include <poll.h>

#include <cstdlib>
#include <cstring>

#include "support/build.hpp"
#include "support/process.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): ThreadSanitizer's.
extern "C" void AnnotateBenignRaceSized(const char* file, int line, const volatile void* start,
                                        std::size_t size, const char* description);

namespace headway::test {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): the environment changes only while there is one thread.

// libfabric tries every interface when it is first called, so this comes before any test.
class Isolation final : public testing::Environment {
  void SetUp() override {
    if (Process::parent() != nullptr) return;  // A child inherits all of this.
    if (const auto reason = isolate_network()) GTEST_SKIP() << *reason;
    setenv("FI_PROVIDER_PATH", PROVIDER_DIRECTORY, 1);
    setenv("FI_PROVIDER", "headway", 1);
  }
};

const testing::Environment* const isolation = testing::AddGlobalTestEnvironment(new Isolation);

}  // namespace

Variable::Variable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
Variable::~Variable() { unsetenv(name_); }

// NOLINTEND(concurrency-mt-unsafe)

Info hints_for(std::uint64_t caps) {
  Info hints;
  *hints.out() = fi_allocinfo();
  hints->caps = caps;
  hints->fabric_attr->prov_name = strdup("headway");
  return hints;
}

Info query(const fi_info* hints, const char* node, const char* service, std::uint64_t flags,
           Where where) {
  Info info;
  must(fi_getinfo(api_version, node, service, flags, hints, info.out()), where);
  return info;
}

void allow_remote_access(std::span<std::byte> bytes) {
  if constexpr (thread_sanitizer) {
    AnnotateBenignRaceSized(__FILE__, __LINE__, bytes.data(), bytes.size(), "a region");
  }
}

Node::Node(Info from) : info(std::move(from)) {
  must(fi_fabric(info->fabric_attr, fabric.out(), nullptr));
  must(fi_domain(fabric, info, domain.out(), nullptr));
  *av.out() = open_av(FI_AV_TABLE).release();
}

Owned<fid_av> Node::open_av(fi_av_type type) const {
  fi_av_attr attributes{};
  attributes.type = type;
  Owned<fid_av> opened;
  must(fi_av_open(domain, &attributes, opened.out(), nullptr));
  return opened;
}

Owned<fid_cq> Node::open_cq(fi_wait_obj wait, fi_cq_format format,
                            fi_cq_wait_cond condition) const {
  fi_cq_attr attributes{};
  attributes.size = 4;  // Only a minimum, which most tests exceed.
  attributes.format = format;
  attributes.wait_obj = wait;
  attributes.wait_cond = condition;
  Owned<fid_cq> cq;
  must(fi_cq_open(domain, &attributes, cq.out(), nullptr));
  return cq;
}

Owned<fid_cntr> Node::open_counter(fi_wait_obj wait) const {
  fi_cntr_attr attributes{};
  attributes.wait_obj = wait;
  Owned<fid_cntr> counter;
  must(fi_cntr_open(domain, &attributes, counter.out(), nullptr));
  return counter;
}

Owned<fid_eq> Node::open_eq(fi_wait_obj wait) const {
  fi_eq_attr attributes{};
  attributes.flags = FI_WRITE;
  attributes.wait_obj = wait;
  Owned<fid_eq> eq;
  must(fi_eq_open(fabric, &attributes, eq.out(), nullptr));
  return eq;
}

Owned<fid_ep> Node::open_srx() const {
  Owned<fid_ep> srx;
  must(fi_srx_context(domain, info->rx_attr, srx.out(), nullptr));
  return srx;
}

Owned<fid_ep> Node::open_endpoint() const {
  Owned<fid_ep> ep;
  must(fi_endpoint(domain, info, ep.out(), nullptr));
  return ep;
}

Owned<fid_mr> Node::expose(std::span<std::byte> bytes, std::uint64_t key,
                           std::uint64_t access) const {
  allow_remote_access(bytes);
  Owned<fid_mr> region;
  must(fi_mr_reg(domain, bytes.data(), bytes.size(), access, 0, key, 0, region.out(), nullptr));
  return region;
}

fi_addr_t Node::insert(const Name& name) const {
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  expect_eq(fi_av_insert(av, name.data(), 1, &address, 0, nullptr), 1);
  return address;
}

Port::Port(const Node& node, const Shape& shape)
    : own_tx(node.open_cq()),
      own_rx(node.open_cq()),
      tx(shape.tx != nullptr ? shape.tx : own_tx),
      rx(shape.rx != nullptr ? shape.rx : own_rx) {
  Info info;
  *info.out() = shape.caps != 0 ? query(hints_for(shape.caps)).release() : fi_dupinfo(node.info);
  info->tx_attr->op_flags = shape.tx_flags;
  info->rx_attr->op_flags = shape.rx_flags;
  if (shape.srx != nullptr) info->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
  must(fi_endpoint(node.domain, info, ep.out(), nullptr));
  must(fi_ep_bind(ep, &node.av->fid, 0));
  must(fi_ep_bind(ep, &tx->fid, FI_TRANSMIT | shape.bind_flags));
  must(fi_ep_bind(ep, &rx->fid, FI_RECV | shape.bind_flags));
  const auto bind_if_given = [&](auto* object, std::uint64_t flags) {
    if (object != nullptr) must(fi_ep_bind(ep, &object->fid, flags));
  };
  bind_if_given(shape.srx, 0);
  bind_if_given(shape.sends, FI_SEND);
  bind_if_given(shape.receives, FI_RECV);
  bind_if_given(shape.reads, FI_READ);
  bind_if_given(shape.writes, FI_WRITE);
  must(fi_enable(ep));
}

Name Port::name() const {
  Name name{};
  std::size_t size = name.size();
  must(fi_getname(&ep->fid, name.data(), &size));
  return name;
}

int wait_descriptor(fid& object) {
  int descriptor = -1;
  must(fi_control(&object, FI_GETWAIT, &descriptor));
  return descriptor;
}

bool readable(int descriptor, int milliseconds) {
  pollfd wanted{descriptor, POLLIN, 0};
  return poll(&wanted, 1, milliseconds) == 1 && wanted.revents == POLLIN;
}

int try_wait(const Node& node, fid& object) {
  fid* list = &object;
  return fi_trywait(node.fabric, &list, 1);
}

}  // namespace headway::test
