// The workloads on UCX's tag API at its fastest: one thread, polling, requests in the caller's
// memory, and neither wake-ups nor error handling. UCX_* variables apply as usual.
#include <ucp/api/ucp.h>

#include <array>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <set>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "messaging/program.hpp"

namespace bench {
namespace {

void check(ucs_status_t status) {
  if (status != UCS_OK) throw std::runtime_error(std::string("UCX: ") + ucs_status_string(status));
}

template <auto release>
struct Release {
  void operator()(auto* handle) const { release(handle); }
};
using Context = std::unique_ptr<ucp_context, Release<ucp_cleanup>>;
using Worker = std::unique_ptr<ucp_worker, Release<ucp_worker_destroy>>;

std::string_view variable(const char* name) {
  const char* const value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

// Every transport that is open costs time in each poll, so open only those that are needed.
Context make_context(const std::string& transport) {
  if (network_is_reachable()) {
    throw std::runtime_error("UCX listens on every interface: run it under `unshare -rn`");
  }
  ucp_config_t* read = nullptr;
  check(ucp_config_read(nullptr, nullptr, &read));
  const std::unique_ptr<ucp_config_t, Release<ucp_config_release>> config(read);
  if (variable("UCX_TLS").empty()) {
    check(ucp_config_modify(read, "TLS", transport == "shm" ? "posix,cma" : "tcp"));
  }

  ucp_params_t parameters{};
  parameters.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS;
  parameters.features = UCP_FEATURE_TAG;
  parameters.estimated_num_eps = 1;
  ucp_context_h context = nullptr;
  check(ucp_init(&parameters, read, &context));
  return Context(context);
}

Worker make_worker(ucp_context_h context) {
  ucp_worker_params_t parameters{};
  parameters.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  parameters.thread_mode = UCS_THREAD_MODE_SINGLE;
  ucp_worker_h worker = nullptr;
  check(ucp_worker_create(context, &parameters, &worker));
  return Worker(worker);
}

ucp_ep_h connect(ucp_worker_h worker, Side& side) {
  ucp_address_t* address = nullptr;
  std::size_t length = 0;
  check(ucp_worker_get_address(worker, &address, &length));
  const std::string own(reinterpret_cast<const char*>(address), length);
  ucp_worker_release_address(worker, address);
  const std::string other = side.exchange(own);

  ucp_ep_params_t parameters{};
  parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
  parameters.address = reinterpret_cast<const ucp_address_t*>(other.data());
  ucp_ep_h endpoint = nullptr;
  check(ucp_ep_create(worker, &parameters, &endpoint));
  return endpoint;
}

// The hint that a send can carry. It steers the choice of protocol, so the driver tries each.
std::uint32_t send_hint() {
  const std::string_view hint = variable("BENCH_SEND_HINT");
  if (hint.empty()) return 0;
  if (hint == "fast") return UCP_OP_ATTR_FLAG_FAST_CMPL;
  if (hint == "multi") return UCP_OP_ATTR_FLAG_MULTI_SEND;
  throw std::invalid_argument("BENCH_SEND_HINT is fast or multi");
}

// The transports of the endpoint's lanes, as in `cma+posix`. UCX 1.13 tells them only in print, in
// lines like `lane[0]:  0:posix/memory.0 md[0] ...`.
std::string transports_of(ucp_ep_h endpoint) {
  std::string text(std::size_t{1} << 16U, '\0');
  {
    const std::unique_ptr<FILE, Release<fclose>> stream(fmemopen(text.data(), text.size(), "w"));
    require_system(stream != nullptr, "fmemopen");
    ucp_ep_print_info(endpoint, stream.get());
  }
  std::set<std::string> names;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t slash = line.find('/');
    if (line.find("lane[") == std::string::npos || slash == std::string::npos) continue;
    const std::size_t start = line.rfind(':', slash) + 1;
    names.insert(line.substr(start, slash - start));
  }
  std::string joined;
  for (const std::string& name : names) joined += (joined.empty() ? "" : "+") + name;
  return joined;
}

class UcxLink {
 public:
  // UCX keeps its own state in the bytes just before the handle that it is given.
  struct Request {
    alignas(16) std::array<std::byte, 304> state{};
    bool pending = false;

    std::byte* handle() { return state.data() + state.size(); }
  };

  UcxLink(Side& side, const std::string& transport)
      : context_(make_context(transport)),
        worker_(make_worker(context_.get())),
        endpoint_(connect(worker_.get(), side)) {
    ucp_context_attr_t attributes{};
    attributes.field_mask = UCP_ATTR_FIELD_REQUEST_SIZE;
    check(ucp_context_query(context_.get(), &attributes));
    if (attributes.request_size > sizeof(Request::state)) {
      throw std::runtime_error("this UCX needs a larger UcxLink::Request");
    }
    receiving_.op_attr_mask = UCP_OP_ATTR_FIELD_REQUEST | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    receiving_.memory_type = UCS_MEMORY_TYPE_HOST;
    sending_ = receiving_;
    sending_.op_attr_mask |= send_hint();
  }

  void send(Request& request, std::span<const Word> words, Tag tag) {
    sending_.request = request.handle();
    started(request, ucp_tag_send_nbx(endpoint_, words.data(), words.size_bytes(), tag, &sending_));
  }

  void receive(Request& request, std::span<Word> words, Tag tag, Tag mask = full_mask) {
    receiving_.request = request.handle();
    started(request, ucp_tag_recv_nbx(worker_.get(), words.data(), words.size_bytes(), tag, mask,
                                      &receiving_));
  }

  void wait(Request& request) {
    while (!test(request)) progress();
  }

  static bool test(Request& request) {
    if (!request.pending) return true;
    const ucs_status_t status = ucp_request_check_status(request.handle());
    if (status == UCS_INPROGRESS) return false;
    request.pending = false;
    if (status != UCS_OK) check(status);
    return true;
  }

  void cancel(Request& request) {
    if (request.pending) ucp_request_cancel(worker_.get(), request.handle());
    request.pending = false;
  }

  void progress() { ucp_worker_progress(worker_.get()); }

  [[nodiscard]] Identity identity() const {
    return {"UCX", ucp_get_version_string(), transports_of(endpoint_)};
  }

 private:
  static void started(Request& request, ucs_status_ptr_t result) {
    if (UCS_PTR_IS_ERR(result)) check(UCS_PTR_STATUS(result));
    request.pending = result != nullptr;
  }

  Context context_;
  Worker worker_;
  ucp_ep_h endpoint_;  // The worker owns it.
  ucp_request_param_t sending_{};
  ucp_request_param_t receiving_{};
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_program<bench::UcxLink>(argc, argv); }
