// The workloads on UCX's tag API.
#include "support/ucx.hpp"

#include <span>
#include <string>

#include "messaging/program.hpp"

namespace bench {
namespace {

class UcxLink : public UcxConnection {
 public:
  UcxLink(Side& side, const std::string& transport)
      : UcxConnection(side, transport, UCP_FEATURE_TAG) {}

  void send(Request& request, std::span<const Word> words, Tag tag) {
    sending_.request = request.handle();
    started(request,
            ucp_tag_send_nbx(endpoint(), words.data(), words.size_bytes(), tag, &sending_));
  }

  void receive(Request& request, std::span<Word> words, Tag tag, Tag mask = full_mask) {
    receiving_.request = request.handle();
    started(request,
            ucp_tag_recv_nbx(worker(), words.data(), words.size_bytes(), tag, mask, &receiving_));
  }

  void cancel(Request& request) {
    if (request.pending) ucp_request_cancel(worker(), request.handle());
    request.pending = false;
  }

 private:
  ucp_request_param_t sending_ = parameters(UCP_OP_ATTR_FIELD_REQUEST | hint());
  ucp_request_param_t receiving_ = parameters(UCP_OP_ATTR_FIELD_REQUEST);
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_program<bench::UcxLink>(argc, argv); }
