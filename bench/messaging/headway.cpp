// The workloads on Headway: the public API, and default settings but for the transport.
#include <headway/headway.hpp>

#include <span>
#include <string>

#include "messaging/program.hpp"

namespace bench {
namespace {

class HeadwayLink {
 public:
  using Request = headway::Request;

  HeadwayLink(Side& side, const std::string& transport)
      : worker_(headway::Settings{.transports = {transport}}) {
    if (side.leads()) {
      side.exchange(worker_.listen("127.0.0.1:0"));
      peer_ = worker_.receive({}, 0).get().source;
    } else {
      peer_ = worker_.connect(side.exchange(""));
      peer_.send({}, 0).get();
    }
  }

  void send(Request& request, std::span<const Word> words, Tag tag) {
    request = peer_.send(words, tag);
  }
  void receive(Request& request, std::span<Word> words, Tag tag) {
    request = peer_.receive(words, tag);
  }
  void receive(Request& request, std::span<Word> words, Tag tag, Tag mask) {
    request = peer_.receive(words, tag, {.mask = mask});
  }
  static void wait(const Request& request) { request.get(); }
  static bool test(const Request& request) { return request.test(); }
  static void cancel(const Request& request) { request.cancel(); }
  void progress() { worker_.progress(); }

  [[nodiscard]] Identity identity() const {
    return {"Headway", std::string(headway::version()), std::string(peer_.transport())};
  }

 private:
  headway::Worker worker_;
  headway::Peer peer_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_program<bench::HeadwayLink>(argc, argv); }
