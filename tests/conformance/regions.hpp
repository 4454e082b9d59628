// Each kind of region, and each way to name one.
#pragma once

#include "conformance/fixture.hpp"

#include <ostream>

namespace headway::test {

enum class Backing { buffer, list, allocated };
inline constexpr std::array each_backing{Backing::buffer, Backing::list, Backing::allocated};
std::ostream& operator<<(std::ostream& out, Backing backing);

// A blank region, as its owner sees it. A list's buffers are out of order, apart, and some empty.
// They meet at offsets 24, 32, 67, 68 and 4099, and half way.
class Owned {
 public:
  Owned(Worker& worker, Backing backing, std::size_t size, const RegionOptions& options = {});

  // These two call the worker, which orders them with its background thread.
  [[nodiscard]] Bytes read(std::size_t offset, std::size_t size) const;
  void write(std::span<const std::byte> bytes, std::size_t offset = 0) const;

  [[nodiscard]] Bytes read() const { return read(0, size_); }
  // Whether all outside the range is blank, and so is the memory around each buffer.
  [[nodiscard]] testing::AssertionResult blank_but(std::size_t offset, std::size_t size) const;
  [[nodiscard]] testing::AssertionResult all_blank() const { return blank_but(0, 0); }

  // These two make no call.
  [[nodiscard]] std::byte& at(std::size_t offset) const;
  template <class Word = std::uint64_t>
  [[nodiscard]] std::atomic_ref<Word> word(std::size_t offset) const {
    return std::atomic_ref(reinterpret_cast<Word&>(at(offset)));
  }

 private:
  // The memory of a range, in order.
  [[nodiscard]] std::vector<std::span<std::byte>> parts(std::size_t offset, std::size_t size) const;
  void call_worker() const;

  Worker* worker_;
  std::size_t size_;
  Bytes memory_;
  std::vector<std::span<std::byte>> buffers_;
  std::vector<std::span<std::byte>> guards_;

 public:
  Region region;  // Last, so that it is deregistered before the memory goes.
};

inline constexpr std::uint64_t blank_word = 0xeeee'eeee'eeee'eeee;

void give(Peer peer, const Region& region);
RemoteRegion take(Peer peer);
// Both sides call this, and get the other's description.
RemoteRegion trade(Peer peer, const Region& region);

// Both sides call this. It runs `body` for each backing, named by description and then by key.
// At the small scale each is named in only one way.
void each_region(Side& side, std::size_t size,
                 const std::function<void(Owned& mine, const RemoteRegion& theirs)>& body,
                 const RegionOptions& options = {});

// Seeds that tell this process's data from the other's.
inline std::uint64_t my_seed() { return Process::parent() == nullptr ? 1 : 2; }
inline std::uint64_t their_seed() { return 3 - my_seed(); }

std::uint64_t get_word(Peer peer, const RemoteRegion& region, std::uint64_t offset = 0);
void put_word(Peer peer, std::uint64_t word, const RemoteRegion& region, std::uint64_t offset = 0);

// Every kind of access to the word at `offset` must fail so, and leave the caller's memory alone.
void expect_refused(Peer peer, const RemoteRegion& region, std::uint64_t offset, Errc expected);

}  // namespace headway::test
