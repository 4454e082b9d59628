// A cache of blocks that many clients read with get, while its server computes.
#include <headway/headway.hpp>

#include <array>
#include <atomic>
#include <charconv>
#include <cstdint>
#include <iostream>
#include <random>
#include <span>
#include <vector>

using Block = std::array<std::uint64_t, 512>;
constexpr std::size_t cached_blocks = 1024, reads_in_flight = 16, largest_batch = 8;
constexpr headway::Tag description_tag = 1;

void require(bool condition, const std::string& complaint) {
  if (!condition) throw std::runtime_error(complaint);
}

std::size_t parse_count(const std::string& text) {
  std::size_t count = 0;
  const char* const end = text.data() + text.size();
  require(std::from_chars(text.data(), end, count).ptr == end && count > 0,
          '"' + text + "\" is not a positive number");
  return count;
}

Block contents(std::uint64_t number) {
  Block block{};
  for (std::size_t i = 0; i < block.size(); ++i) block[i] = (number << 32U) + i + 1;
  return block;
}

void serve(const std::string& address, std::size_t clients) {
  // What the callbacks use comes first, so that it outlasts the worker.
  headway::RemoteRegion description;
  std::atomic<std::size_t> gone = 0;
  headway::Worker worker;

  const headway::Region cache =
      worker.allocate(cached_blocks * sizeof(Block), {.rights = headway::Rights::read});
  for (std::size_t i = 0; i < cached_blocks; ++i) cache.as<Block>()[i] = contents(i);
  description = cache.description();
  worker.on_peer_arrived([&](headway::Peer client) {
    client.send(std::span(&description, 1), description_tag).detach();
  });
  worker.on_peer_lost([&](headway::Peer, const headway::Error&) { ++gone; });
  std::cout << "Listening on " << worker.listen(address) << '\n' << std::flush;

  // Stands in for real work. It never calls Headway, and the clients are served all the same.
  std::uint64_t steps = 0;
  while (gone < clients) ++steps;
  std::cout << "served " << clients << " clients during " << steps << " steps of computing\n";
}

// One get, or one batch, and the memory that it fills.
struct Read {
  std::vector<headway::GetPiece> pieces;
  std::array<Block, largest_batch> blocks{};
};

void read_blocks(const std::string& address, std::size_t wanted) {
  headway::Worker worker;
  const headway::Peer server = worker.connect(address);
  headway::RemoteRegion cache;
  server.receive(std::span(&cache, 1), description_tag).get();
  require(cache.size() >= sizeof(Block), "the server has no blocks");

  std::vector<Read> reads(reads_in_flight);
  headway::CompletionQueue queue(worker);  // Goes first, and cancels what still fills `reads`.
  std::minstd_rand random(std::random_device{}());
  std::size_t asked = 0;
  const auto start = [&](std::uint64_t slot) {
    if (asked == wanted) return;
    auto& [pieces, blocks] = reads[slot];
    pieces.resize(std::min<std::size_t>(1 + slot % largest_batch, wanted - asked));
    for (std::size_t i = 0; i < pieces.size(); ++i, ++asked) {
      pieces[i] = {blocks[i], random() % (cache.size() / sizeof(Block)) * sizeof(Block)};
    }
    queue.add(pieces.size() == 1 ? server.get(pieces[0].buffer, cache, pieces[0].offset)
                                 : server.get_batch(pieces, cache),
              slot);
  };
  for (std::size_t slot = 0; slot < reads.size(); ++slot) start(slot);

  std::array<headway::CompletionQueue::Entry, reads_in_flight> entries;
  for (std::size_t checked = 0; checked < wanted;) {
    for (const auto& entry : std::span(entries).first(queue.wait(entries))) {
      if (entry.completion.error) throw std::runtime_error(entry.completion.message());
      const auto& [pieces, blocks] = reads[entry.context];
      for (std::size_t i = 0; i < pieces.size(); ++i, ++checked) {
        require(blocks[i] == contents(pieces[i].offset / sizeof(Block)), "a block is wrong");
      }
      start(entry.context);
    }
  }
  std::cout << "read " << wanted << " correct blocks over " << server.transport() << '\n';
}

int main(int argc, char** argv) try {
  const std::string role = argc == 4 ? argv[1] : "";
  require(role == "serve" || role == "read",
          "usage: block_cache serve HOST:PORT CLIENTS | read HOST:PORT BLOCKS");
  (role == "serve" ? serve : read_blocks)(argv[2], parse_count(argv[3]));
} catch (const std::exception& error) {
  std::cerr << "block_cache: " << error.what() << '\n';
  return 1;
}
