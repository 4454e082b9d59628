// The workloads on Headway's libfabric provider, called as an MPI calls it. FI_PROVIDER may name
// another provider.
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include <array>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "messaging/program.hpp"

namespace bench {
namespace {

void check(ssize_t result) {
  if (result >= 0) return;
  throw std::runtime_error(std::string("libfabric: ") + fi_strerror(static_cast<int>(-result)));
}

struct Close {
  void operator()(fi_info* info) const { fi_freeinfo(info); }
  void operator()(auto* object) const { fi_close(&object->fid); }
};
template <class Object>
using Owned = std::unique_ptr<Object, Close>;

// Every libfabric constructor ends with the place for its result, and a context.
template <class Object>
Owned<Object> make(auto constructor, auto... arguments) {
  Object* object = nullptr;
  check(constructor(arguments..., &object, nullptr));
  return Owned<Object>(object);
}

Owned<fi_info> find_provider(const std::string& transport) {
  if (network_is_reachable()) {
    throw std::runtime_error("libfabric tries every interface: run it under `unshare -rn`");
  }
  // NOLINTBEGIN(concurrency-mt-unsafe): no thread has started yet.
  setenv("FI_PROVIDER", "headway", 0);
  setenv("HEADWAY_TRANSPORTS", transport.c_str(), 1);
  // NOLINTEND(concurrency-mt-unsafe)
  const Owned<fi_info> hints(fi_allocinfo());
  hints->caps = FI_TAGGED | FI_DIRECTED_RECV;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = FI_ORDER_SAS;
  hints->rx_attr->msg_order = FI_ORDER_SAS;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  fi_info* found = nullptr;
  if (fi_getinfo(FI_VERSION(1, 9), nullptr, nullptr, 0, hints.get(), &found) != 0) {
    throw std::runtime_error("libfabric lacks the provider: set FI_PROVIDER_PATH to its folder");
  }
  return Owned<fi_info>(found);
}

class FabricLink {
 public:
  struct Request {
    fi_context2 context;  // The provider's, so it must come first.
    bool pending = false;
  };

  FabricLink(Side& side, const std::string& transport)
      : transport_(transport),
        info_(find_provider(transport)),
        inject_size_(info_->tx_attr->inject_size),
        fabric_(make<fid_fabric>(fi_fabric, info_->fabric_attr)),
        domain_(make<fid_domain>(fi_domain, fabric_.get(), info_.get())) {
    fi_av_attr table{};
    table.type = FI_AV_TABLE;
    addresses_ = make<fid_av>(fi_av_open, domain_.get(), &table);
    fi_cq_attr tagged{};
    tagged.format = FI_CQ_FORMAT_TAGGED;
    queue_ = make<fid_cq>(fi_cq_open, domain_.get(), &tagged);
    endpoint_ = make<fid_ep>(fi_endpoint, domain_.get(), info_.get());
    check(fi_ep_bind(endpoint_.get(), &addresses_->fid, 0));
    check(fi_ep_bind(endpoint_.get(), &queue_->fid, FI_TRANSMIT | FI_RECV));
    check(fi_enable(endpoint_.get()));

    std::string name(FI_NAME_MAX, '\0');
    std::size_t length = name.size();
    check(fi_getname(&endpoint_->fid, name.data(), &length));
    if (fi_av_insert(addresses_.get(), side.exchange(name).data(), 1, &peer_, 0, nullptr) != 1) {
      throw std::runtime_error("libfabric refused the other side's address");
    }
  }

  void send(Request& request, std::span<const Word> words, Tag tag) {
    const std::size_t size = words.size_bytes();
    request.pending = size > inject_size_;
    if (!request.pending) {
      return start([&] { return fi_tinject(endpoint_.get(), words.data(), size, peer_, tag); });
    }
    start([&] {
      return fi_tsend(endpoint_.get(), words.data(), size, nullptr, peer_, tag, &request);
    });
  }

  void receive(Request& request, std::span<Word> words, Tag tag, Tag mask = full_mask) {
    request.pending = true;
    start([&] {
      return fi_trecv(endpoint_.get(), words.data(), words.size_bytes(), nullptr, peer_, tag, ~mask,
                      &request);
    });
  }

  void cancel(Request& request) {
    if (request.pending) check(fi_cancel(&endpoint_->fid, &request));
    wait(request);
  }

  void wait(const Request& request) {
    while (request.pending) progress();
  }

  static bool test(const Request& request) { return !request.pending; }

  void progress() {
    const ssize_t count = fi_cq_read(queue_.get(), entries_.data(), entries_.size());
    if (count == -FI_EAGAIN) return;
    if (count == -FI_EAVAIL) return take_error();
    check(count);
    for (const auto& entry : std::span(entries_).first(static_cast<std::size_t>(count))) {
      static_cast<Request*>(entry.op_context)->pending = false;
    }
  }

  [[nodiscard]] Identity identity() const {
    const auto version = fi_version();
    return {std::string("libfabric's ") + info_->fabric_attr->prov_name,
            std::to_string(FI_MAJOR(version)) + "." + std::to_string(FI_MINOR(version)),
            transport_};
  }

 private:
  void start(auto operation) {
    ssize_t result = 0;
    while ((result = operation()) == -FI_EAGAIN) progress();
    check(result);
  }

  void take_error() {
    fi_cq_err_entry entry{};
    check(fi_cq_readerr(queue_.get(), &entry, 0));
    if (entry.err != FI_ECANCELED) check(-entry.err);
    static_cast<Request*>(entry.op_context)->pending = false;
  }

  std::string transport_;
  Owned<fi_info> info_;
  std::size_t inject_size_;
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  Owned<fid_av> addresses_;
  Owned<fid_cq> queue_;
  Owned<fid_ep> endpoint_;
  fi_addr_t peer_ = FI_ADDR_NOTAVAIL;
  std::array<fi_cq_tagged_entry, 16> entries_{};
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_program<bench::FabricLink>(argc, argv); }
