// The workloads on Headway's tagged messages.
#include "support/headway.hpp"

#include <span>

#include "messaging/program.hpp"

namespace bench {
namespace {

class HeadwayLink : public HeadwayConnection {
 public:
  using HeadwayConnection::HeadwayConnection;

  void send(Request& request, std::span<const Word> words, Tag tag) {
    request = peer().send(words, tag);
  }
  void receive(Request& request, std::span<Word> words, Tag tag) {
    request = peer().receive(words, tag);
  }
  void receive(Request& request, std::span<Word> words, Tag tag, Tag mask) {
    request = peer().receive(words, tag, {.mask = mask});
  }
  static void cancel(const Request& request) { request.cancel(); }
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_program<bench::HeadwayLink>(argc, argv); }
