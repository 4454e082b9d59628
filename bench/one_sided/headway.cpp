// The workloads on Headway's regions and active messages.
#include "support/headway.hpp"

#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "one_sided/program.hpp"

namespace bench::one_sided {
namespace {

class HeadwayLink : public HeadwayConnection {
 public:
  struct Region {
    [[nodiscard]] std::span<Word> allocated() const { return region.as<Word>(); }
    [[nodiscard]] std::string description() const {
      const headway::RemoteRegion value = region.description();
      return {reinterpret_cast<const char*>(&value), sizeof value};
    }

    headway::Region region;
  };

  struct Batch {
    Batch(Direction direction, std::span<const Piece> pieces) {
      for (const auto& [words, offset] : pieces) {
        if (direction == Direction::put) puts.push_back({words, offset});
        if (direction == Direction::get) gets.push_back({words, offset});
      }
    }

    std::vector<headway::PutPiece> puts;
    std::vector<headway::GetPiece> gets;
    Request request;
  };

  // A put completes only once its data is there.
  static constexpr bool put_needs_flush = false;

  using HeadwayConnection::HeadwayConnection;

  Region register_memory(std::span<Word> words) { return {worker().register_buffer(words)}; }
  Region allocate(std::size_t bytes) { return {worker().allocate(bytes)}; }

  void aim(const std::string& description, bool /*mapped*/) {
    description.copy(reinterpret_cast<char*>(&target_), sizeof target_);
  }

  void put(Request& request, std::span<const Word> words, std::size_t offset) {
    request = peer().put(words, target_, offset);
  }
  void put(std::span<const Word> words, std::size_t offset) {
    peer().put(words, target_, offset).detach();
  }

  void get(Request& request, std::span<Word> words, std::size_t offset) {
    request = peer().get(words, target_, offset);
  }

  void fetch_add(Request& request, Word& previous, Word operand, std::size_t offset) {
    request = peer().fetch_atomic(previous, headway::Atomic::add, target_, offset, operand);
  }

  void post(Batch& batch) {
    batch.request = batch.gets.empty() ? peer().put_batch(batch.puts, target_)
                                       : peer().get_batch(batch.gets, target_);
  }
  static void finish(Batch& batch) {
    batch.request.get();
    batch.request = {};
  }

  void flush() { peer().flush().get(); }

  template <class Handler>
  void on_active(Handler& handler) {
    worker().on_active(handler_id, [&handler](headway::ActiveMessage& message) {
      const std::span<const std::byte> header = message.header();
      Word word = 0;
      if (header.size() == sizeof word) std::memcpy(&word, header.data(), sizeof word);
      handler.handle(word);
    });
  }

  void send_active(const Word& word) {
    peer().send_active(handler_id, std::span(&word, 1)).detach();
  }

 private:
  static constexpr headway::HandlerId handler_id = 1;

  headway::RemoteRegion target_;
};

}  // namespace
}  // namespace bench::one_sided

int main(int argc, char** argv) {
  return bench::one_sided::run_program<bench::one_sided::HeadwayLink>(argc, argv);
}
