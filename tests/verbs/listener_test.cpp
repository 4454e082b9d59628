// What a worker opens to the connection manager, and whom it lets in there.
#include "verbs/transfer.hpp"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <rdma/rdma_cma.h>

#include <cerrno>
#include <filesystem>
#include <sstream>
#include <stdexcept>

namespace headway::test {
namespace {

class Listener : public Guest {};

// The word after `label`, or nothing.
std::string field(const std::string& line, const std::string& label) {
  std::string word;
  const std::size_t at = line.find(" " + label + " ");
  if (at != std::string::npos) std::istringstream(line.substr(at + label.size() + 1)) >> word;
  return word;
}

// The `host:port` of each listening id of this process, as the kernel lists them.
std::vector<std::string> listening_ids() {
  std::vector<std::string> found;
  std::istringstream lines(rdma_tool("resource show cm_id"));
  for (std::string line; std::getline(lines, line);) {
    // What it calls the process is the thread that made the id.
    const std::string thread = field(line, "pid");
    if (thread.empty() || !std::filesystem::exists("/proc/self/task/" + thread)) continue;
    if (field(line, "state") == "LISTEN") found.push_back(field(line, "src-addr"));
  }
  return found;
}

// A client of the connection manager that has made no handshake. It needs a process of its own,
// since the library keeps every device open until that ends.
class Stranger {
 public:
  Stranger()
      : channel_(symbol<decltype(rdma_create_event_channel)>("rdma_create_event_channel")()) {
    if (channel_ == nullptr) throw std::system_error(errno, std::system_category(), "no channel");
  }

  // Asks `at` for a connection, and gives the event that answers.
  std::pair<rdma_cm_event_type, int> knock(const std::string& at,
                                           std::span<const std::byte> private_data) {
    sockaddr_in from = address_of("192.0.2.1:0");
    sockaddr_in to = address_of(at);
    rdma_cm_id* id = nullptr;
    call<decltype(rdma_create_id)>("rdma_create_id", channel_, &id, nullptr, RDMA_PS_TCP);
    call<decltype(rdma_resolve_addr)>("rdma_resolve_addr", id, reinterpret_cast<sockaddr*>(&from),
                                      reinterpret_cast<sockaddr*>(&to), timeout_ms);
    EXPECT_EQ(next_event().first, RDMA_CM_EVENT_ADDR_RESOLVED);
    call<decltype(rdma_resolve_route)>("rdma_resolve_route", id, timeout_ms);
    EXPECT_EQ(next_event().first, RDMA_CM_EVENT_ROUTE_RESOLVED);

    rdma_conn_param request{};
    request.private_data = private_data.data();
    request.private_data_len = static_cast<std::uint8_t>(private_data.size());
    request.qp_num = 0xabcd;
    call<decltype(rdma_connect)>("rdma_connect", id, &request);
    const auto answer = next_event();
    call<decltype(rdma_destroy_id)>("rdma_destroy_id", id);
    return answer;
  }

 private:
  static constexpr int timeout_ms = 10'000;

  static sockaddr_in address_of(const std::string& at) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    inet_pton(AF_INET, at.substr(0, at.find(':')).c_str(), &address.sin_addr);
    address.sin_port = htons(static_cast<std::uint16_t>(std::stoi(at.substr(at.find(':') + 1))));
    return address;
  }

  // Linking the library would keep it loaded in every test, and block the removal of devices.
  template <class Function>
  static Function* symbol(const char* name) {
    static void* const library = dlopen("librdmacm.so.1", RTLD_NOW);
    void* const found = library != nullptr ? dlsym(library, name) : nullptr;
    if (found == nullptr) throw std::runtime_error(std::string("cannot load ") + name);
    return reinterpret_cast<Function*>(found);
  }

  template <class Function, class... Arguments>
  static void call(const char* name, Arguments... arguments) {
    if (symbol<Function>(name)(arguments...) != 0) {
      throw std::system_error(errno, std::system_category(), name);
    }
  }

  std::pair<rdma_cm_event_type, int> next_event() {
    rdma_cm_event* event = nullptr;
    call<decltype(rdma_get_cm_event)>("rdma_get_cm_event", channel_, &event);
    const std::pair result(event->event, event->status);
    call<decltype(rdma_ack_cm_event)>("rdma_ack_cm_event", event);
    return result;
  }

  rdma_event_channel* channel_;
};

TEST_F(Listener, RefusesAStranger) {
  if (Process* parent = Process::parent()) {
    // The status that tells a listener's refusal from the kernel's, when nobody listens.
    constexpr int refused_by_program = 28;
    static Stranger stranger;
    const std::string at = parent->hear();
    for (const std::span<const std::byte> private_data :
         std::initializer_list<std::span<const std::byte>>{{}, pattern(40, 1), pattern(56, 2)}) {
      EXPECT_EQ(stranger.knock(at, private_data),
                std::pair(RDMA_CM_EVENT_REJECTED, refused_by_program));
    }
    return;
  }
  Pair pair(near, far);
  const std::vector<std::string> ids = listening_ids();
  ASSERT_THAT(ids, testing::ElementsAre(testing::StartsWith("192.0.2.2:")));
  Process child = Process::spawn();
  child.tell(ids[0]);
  child.join();

  EXPECT_EQ(pair.far.statistics().peers.size(), 1U);
  EXPECT_TRUE(zero_copy_works(pair));
  exchange(link(pair.near, pair.far), 8);
}

TEST_F(Listener, IsNotOpenedByAWorkerThatOnlyConnects) {
  pair(
      [](Side& side) {
        const Bytes memory(large);
        const Region region = side.worker.register_buffer(memory);
        give(side.peer, region);
        side.peer.put(memory, take(side.peer), 0).get();
        side.sync();
        EXPECT_THAT(listening_ids(), testing::ElementsAre(testing::StartsWith("192.0.2.1:")));
      },
      [](Side& side) {
        const Bytes memory(large);
        const Region region = side.worker.register_buffer(memory);
        give(side.peer, region);
        side.peer.put(memory, take(side.peer), 0).get();
        side.sync();
        // By now there is a lane in each direction.
        EXPECT_EQ(side.peer.statistics().zero_copy_bytes, large);
        EXPECT_THAT(listening_ids(), testing::IsEmpty());
        EXPECT_EQ(listening_sockets(), 0U);
      });
}

TEST_F(Listener, GoesWithItsWorker) {
  const Pair stays(near, far);
  {
    const Pair goes(near, far);
    EXPECT_EQ(listening_ids().size(), 2U);
  }
  EXPECT_EQ(listening_ids().size(), 1U);
}

}  // namespace
}  // namespace headway::test
