// An adapter's failure, as the libfabric provider reports it.
#include "verbs/traffic.hpp"

#include <dlfcn.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_prov.h>

#include <array>
#include <cstdlib>

namespace headway::test {
namespace {

void succeed(ssize_t result) {
  if (result != 0) throw std::runtime_error("libfabric gave " + std::to_string(result));
}

// Loaded by hand, so that the other tests do not have libfabric and the libraries that it links.
const fi_provider& loaded_provider() {
  void* const library = dlopen(PROVIDER_FILE, RTLD_NOW);
  if (library == nullptr) throw std::runtime_error("cannot load " PROVIDER_FILE);
  return *reinterpret_cast<fi_provider* (*)()>(dlsym(library, "fi_prov_ini"))();
}

// An endpoint in a domain of its own, on one adapter.
struct FabricSide {
  FabricSide(const fi_provider& provider, fi_info& info, const char* device) {
    setenv("HEADWAY_DEVICES", device, 1);  // NOLINT(concurrency-mt-unsafe): nobody reads it now.
    fi_eq_attr event_attributes{};
    fi_cq_attr queue_attributes{};
    fi_av_attr address_attributes{};
    succeed(provider.fabric(info.fabric_attr, &fabric, nullptr));
    succeed(fi_domain(fabric, &info, &domain, nullptr));
    succeed(fi_eq_open(fabric, &event_attributes, &events, nullptr));
    succeed(fi_domain_bind(domain, &events->fid, 0));
    succeed(fi_cq_open(domain, &queue_attributes, &queue, nullptr));
    succeed(fi_av_open(domain, &address_attributes, &addresses, nullptr));
    succeed(fi_endpoint(domain, &info, &endpoint, nullptr));
    succeed(fi_ep_bind(endpoint, &queue->fid, FI_TRANSMIT | FI_RECV));
    succeed(fi_ep_bind(endpoint, &addresses->fid, 0));
    succeed(fi_enable(endpoint));
  }
  FabricSide(const FabricSide&) = delete;
  FabricSide& operator=(const FabricSide&) = delete;
  ~FabricSide() {
    for (fid* const object :
         {&endpoint->fid, &addresses->fid, &queue->fid, &domain->fid, &events->fid, &fabric->fid}) {
      EXPECT_EQ(fi_close(object), 0);
    }
  }

  // It gets address 0.
  void insert(const FabricSide& other) const {
    std::array<std::byte, FI_NAME_MAX> name{};
    std::size_t size = name.size();
    succeed(fi_getname(&other.endpoint->fid, name.data(), &size));
    succeed(fi_av_insert(addresses, name.data(), 1, nullptr, 0, nullptr) - 1);
  }
  [[nodiscard]] ssize_t await_entry() const {
    fi_cq_entry entry{};
    return fi_cq_sread(queue, &entry, 1, nullptr, timeout);
  }
  [[nodiscard]] int await_error() const {
    fi_cq_err_entry entry{};
    return await_entry() == -FI_EAVAIL && fi_cq_readerr(queue, &entry, 0) == 1 ? entry.err : 0;
  }

  static constexpr int timeout = static_cast<int>(patience / std::chrono::milliseconds(1));
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_eq* events = nullptr;
  fid_cq* queue = nullptr;
  fid_av* addresses = nullptr;
  fid_ep* endpoint = nullptr;
};

class Provider : public Guest {};

TEST_F(Provider, GivesAFailedAdapterToTheEventQueueOfItsDomain) {
  setenv("HEADWAY_TRANSPORTS", "verbs", 1);  // NOLINT(concurrency-mt-unsafe): there is no thread.
  const fi_provider& provider = loaded_provider();
  static fi_info* info = nullptr;  // Only libfabric can free it.
  succeed(provider.getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, nullptr, &info));
  const FabricSide failing(provider, *info, "rxe0");
  const FabricSide other(provider, *info, "rxe1");
  failing.insert(other);
  other.insert(failing);
  for (const FabricSide* side : {&failing, &other}) {
    succeed(fi_trecv(side->endpoint, nullptr, 0, nullptr, 0, 1, 0, nullptr));
    succeed(fi_trecv(side->endpoint, nullptr, 0, nullptr, 0, 2, 0, nullptr));
    succeed(fi_tinject(side->endpoint, nullptr, 0, 0, 1));
  }
  ASSERT_EQ(failing.await_entry(), 1);
  ASSERT_EQ(other.await_entry(), 1);

  ASSERT_EQ(strict::raise_event("rxe0", IBV_EVENT_DEVICE_FATAL), 1);
  std::uint32_t kind = 0;
  fi_eq_entry event{};
  ASSERT_EQ(fi_eq_sread(failing.events, &kind, &event, sizeof event, FabricSide::timeout, 0),
            -FI_EAVAIL);
  fi_eq_err_entry error{};
  ASSERT_GT(fi_eq_readerr(failing.events, &error, 0), 0);
  EXPECT_EQ(error.err, FI_ENETDOWN);
  EXPECT_EQ(error.fid, &failing.domain->fid);
  EXPECT_THAT(static_cast<const char*>(error.err_data), testing::HasSubstr("rxe0"));
  EXPECT_EQ(failing.await_error(), FI_ENETDOWN);
  EXPECT_EQ(other.await_error(), FI_ECONNRESET);
  EXPECT_EQ(fi_eq_read(other.events, &kind, &event, sizeof event, 0), -FI_EAGAIN);
}

}  // namespace
}  // namespace headway::test
