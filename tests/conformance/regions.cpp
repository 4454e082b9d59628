#include "conformance/regions.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace headway::test {
namespace {

constexpr Tag description_tag = 0xfeed'0000'0000'0010;
constexpr std::size_t guard = 64;

}  // namespace

std::ostream& operator<<(std::ostream& out, Backing backing) {
  return out << std::array{"buffer", "list", "allocated"}.at(static_cast<std::size_t>(backing));
}

Owned::Owned(Worker& worker, Backing backing, std::size_t size, const RegionOptions& options)
    : worker_(&worker), size_(size) {
  if (backing == Backing::allocated) {
    region = worker.allocate(size, options);
    buffers_ = {region.bytes()};
    wipe(region.bytes());
    call_worker();
    return;
  }
  std::vector<std::size_t> cuts{0, size};
  if (backing == Backing::list) cuts = {0, 0, 24, 24, 24, 32, 67, 68, 4099, size, size};
  if (backing == Backing::list && size / 2 > 4099) cuts.push_back(size / 2);
  for (std::size_t& cut : cuts) cut = std::min(cut, size);
  std::ranges::sort(cuts);

  memory_ = Bytes(size + 2 * guard * cuts.size());
  std::size_t end = memory_.size();
  for (std::size_t i = 1; i < cuts.size(); ++i) {
    // Each byte's address is aligned as its offset is.
    const std::size_t length = cuts[i] - cuts[i - 1];
    const std::size_t start = (end - guard - length) / 8 * 8 + cuts[i - 1] % 8;
    buffers_.push_back(memory_.from(start).first(length));
    guards_.push_back(memory_.first(end).subspan(start + length));
    end = start;
  }
  guards_.push_back(memory_.first(end));
  const std::vector<ReceiveBuffer> list(buffers_.begin(), buffers_.end());
  region = backing == Backing::list ? worker.register_buffers(list, options)
                                    : worker.register_buffer(list[0], options);
}

std::vector<std::span<std::byte>> Owned::parts(std::size_t offset, std::size_t size) const {
  std::vector<std::span<std::byte>> result;
  for (const std::span<std::byte> buffer : buffers_) {
    const std::size_t skipped = std::min(offset, buffer.size());
    const std::size_t taken = std::min(size, buffer.size() - skipped);
    if (taken != 0) result.push_back(buffer.subspan(skipped, taken));
    offset -= skipped;
    size -= taken;
  }
  if (size != 0) throw std::logic_error("a range past the region's end");
  return result;
}

void Owned::call_worker() const { static_cast<void>(worker_->statistics()); }

Bytes Owned::read(std::size_t offset, std::size_t size) const {
  call_worker();
  Bytes copy(size);
  std::byte* next = copy.begin();
  for (const std::span<std::byte> part : parts(offset, size)) {
    std::memcpy(next, part.data(), part.size());
    next += part.size();
  }
  call_worker();
  return copy;
}

void Owned::write(std::span<const std::byte> bytes, std::size_t offset) const {
  call_worker();
  for (const std::span<std::byte> part : parts(offset, bytes.size())) {
    std::memcpy(part.data(), bytes.data(), part.size());
    bytes = bytes.subspan(part.size());
  }
  call_worker();
}

testing::AssertionResult Owned::blank_but(std::size_t offset, std::size_t size) const {
  call_worker();
  for (const auto& [where, spans] :
       {std::pair("before the range", parts(0, offset)),
        std::pair("after the range", parts(offset + size, size_ - offset - size)),
        std::pair("outside the region", guards_)}) {
    for (const std::span<std::byte> span : spans) {
      if (testing::AssertionResult result = untouched(span); !result) return result << " " << where;
    }
  }
  return testing::AssertionSuccess();
}

std::byte& Owned::at(std::size_t offset) const { return parts(offset, 1)[0][0]; }

void give(Peer peer, const Region& region) {
  const RemoteRegion description = region.description();
  peer.send(one(description), description_tag).get();
}

RemoteRegion take(Peer peer) {
  RemoteRegion description;
  peer.receive(one(description), description_tag).get();
  return description;
}

RemoteRegion trade(Peer peer, const Region& region) {
  RemoteRegion theirs;
  const Request received = peer.receive(one(theirs), description_tag);
  give(peer, region);
  received.get();
  return theirs;
}

void each_region(Side& side, std::size_t size,
                 const std::function<void(Owned& mine, const RemoteRegion& theirs)>& body,
                 const RegionOptions& options) {
  for (const Backing backing : each_backing) {
    for (const bool by_key : {false, true}) {
      if (small_scale() && by_key != (backing == Backing::list)) continue;
      SCOPED_TRACE(testing::Message() << backing << (by_key ? ", by key" : ""));
      Owned mine(side.worker, backing, size, options);
      const RemoteRegion theirs = trade(side.peer, mine.region);
      body(mine, by_key ? RemoteRegion(theirs.key()) : theirs);
      // The two sides may be out of step.
      if (testing::Test::HasFatalFailure()) throw std::runtime_error("an assertion failed");
      side.sync();
    }
  }
}

std::uint64_t get_word(Peer peer, const RemoteRegion& region, std::uint64_t offset) {
  std::uint64_t word = 0;
  peer.get(one(word), region, offset).get();
  return word;
}

void put_word(Peer peer, std::uint64_t word, const RemoteRegion& region, std::uint64_t offset) {
  peer.put(one(word), region, offset).get();
}

void expect_refused(Peer peer, const RemoteRegion& region, std::uint64_t offset, Errc expected) {
  const std::uint64_t out = 1;
  std::uint64_t in = 2;
  const PutPiece put{one(out), offset};
  const GetPiece get{one(in), offset};
  const std::array requests{peer.put(one(out), region, offset),
                            peer.put(one(out), region, offset, {.deadline = 1h}),
                            peer.put_batch(one(put), region),
                            peer.get(one(in), region, offset, {.deadline = 1h}),
                            peer.get_batch(one(get), region),
                            peer.atomic<std::uint64_t>(Atomic::add, region, offset, 1),
                            peer.fetch_atomic(in, Atomic::swap, region, offset, 1),
                            peer.compare_swap<std::uint64_t>(region, offset, blank_word, 1),
                            peer.fetch_compare_swap(in, region, offset, blank_word, 1)};
  for (const Request& request : requests) {
    EXPECT_EQ(request.wait().error, expected)
        << "access " << &request - requests.data() << " at " << offset;
    EXPECT_NE(request.wait().message(), "");
  }
  EXPECT_EQ(in, 2U);
}

}  // namespace headway::test
