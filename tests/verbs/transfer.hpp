// One movement of bytes between workers of this process, in any of the ways that an adapter has.
#pragma once

#include "verbs/fixture.hpp"

#include <array>
#include <ostream>

namespace headway::test {

enum class Way { send, put, get };
inline constexpr std::array each_way{Way::send, Way::put, Way::get};
std::ostream& operator<<(std::ostream& out, Way way);

// Over `Settings::zero_copy_size`, and no multiple of a page.
inline constexpr std::size_t large = 300_KiB + 5;
// Takes the guest about a second, so a test that sees it begin has time to interfere.
inline constexpr std::size_t lengthy = 16_MiB;

// A `source` that holds a pattern, a blank `sink`, and the operations between them.
struct Transfer {
  // `link.out` will start it. `target` is the worker of `link.back`.
  Transfer(const Link& link, Worker& target, Way how, std::size_t size);
  Transfer(Pair& pair, Way how, std::size_t size)
      : Transfer({pair.to_far, pair.to_near}, pair.far, how, size) {}

  Transfer& start();
  // Starts it, and returns when the first byte has landed. Throws if the last one has too.
  void start_partly();
  // Waits for the end, and checks every byte.
  [[nodiscard]] testing::AssertionResult arrives() const;

  Link ends;
  Way way;
  std::uint64_t seed;
  Bytes source;
  Bytes sink;
  Region region;     // The target's buffer, unless this is a send.
  Request request;   // The send, put or get.
  Request received;  // Only for a send.
};

// Whether `size` bytes arrive each way, all of them with no copy.
testing::AssertionResult zero_copy_works(Pair& pair, std::size_t size = large);

// Makes one small get, after which `peer` has the region's keys and its lane.
void fetch_keys(Peer peer, const RemoteRegion& region);

// Returns once the first byte of the blank `sink` is written. Throws if the last one is too.
void await_first_byte(const Bytes& sink);

// How `request` ends. Throws if it does not.
Completion outcome(const Request& request);

// Passes a region's description between processes. `take` also fetches its keys.
void give(Peer peer, const Region& region);
RemoteRegion take(Peer peer);

// The answer to `transports` for verbs.
TransportInfo verbs_info(const Settings& settings);

}  // namespace headway::test
