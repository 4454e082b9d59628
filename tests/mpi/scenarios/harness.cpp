#include "harness.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace headway::test {
namespace {

constexpr std::uint8_t blank_byte = 0xee;
constexpr int guard_size = 64;
std::string_view running;

}  // namespace

int rank(MPI_Comm communicator) {
  int value = 0;
  MPI_Comm_rank(communicator, &value);
  return value;
}

int ranks(MPI_Comm communicator) {
  int value = 0;
  MPI_Comm_size(communicator, &value);
  return value;
}

void wait_for(std::span<MPI_Request> requests) {
  std::vector<MPI_Status> statuses(requests.size());
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), statuses.data());
}

int scaled(int quick, int full) {
  static const char* const scale = std::getenv("TEST_SCALE");  // NOLINT(concurrency-mt-unsafe)
  return scale != nullptr && std::string_view(scale) == "full" ? full : quick;
}

int largest_size() { return ranks() > 4 ? scaled(1 << 17, 4 << 20) : scaled(1 << 20, 32 << 20); }

std::vector<int> sizes() {
  if (ranks() > scaled(4, 16)) return {0, 8, 8193, 65537};
  return {0, 1, 7, 8, 9, 8191, 8192, 8193, 65535, 65536, 65537, largest_size()};
}

Tally& tally() {
  static Tally instance;
  return instance;
}

void count_exchanged(std::int64_t sent, std::int64_t received, [[maybe_unused]] int peer) {
#ifdef MPICH
  if (peer == rank()) return;  // MPICH copies a rank's messages to itself.
#endif
  tally().sent += sent;
  tally().received += received;
}

void announce(std::string_view scenario) {
  running = scenario;
  if (rank() != 0) return;
  std::printf("%s\n", std::string(scenario).c_str());
  std::fflush(stdout);
}

void check(bool holds, std::string_view what, Place place) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: %s failed on rank %d: %s\n", place.file_name(), place.line(),
               std::string(running).c_str(), rank(), std::string(what).c_str());
  MPI_Abort(MPI_COMM_WORLD, 1);
}

void check_equal(std::int64_t actual, std::int64_t expected, Place place) {
  if (actual == expected) return;
  check(false, std::to_string(actual) + " should be " + std::to_string(expected), place);
}

void check_status(const MPI_Status& status, int source, int tag, int size, Place place) {
  int count = 0;
  MPI_Get_count(&status, MPI_BYTE, &count);
  check_equal(status.MPI_SOURCE, source, place);
  check_equal(status.MPI_TAG, tag, place);
  check_equal(count, size, place);
}

Bytes blank(int size) { return Bytes(static_cast<std::size_t>(size), blank_byte); }

Bytes pattern(int size, int author, int seed) {
  const auto name = static_cast<std::uint64_t>(author) << 32U | static_cast<std::uint32_t>(seed);
  Bytes bytes(static_cast<std::size_t>(size) + sizeof name);
  for (std::size_t at = 0; at + sizeof name <= bytes.size(); at += sizeof name) {
    const std::uint64_t mixed = (at + 1 + name * 0xd1342543de82ef95) * 0x9e3779b97f4a7c15;
    const std::uint64_t word = (mixed ^ (mixed >> 29U)) | 1U;  // Odd, and so never blank.
    std::memcpy(&bytes[at], &word, sizeof word);
  }
  bytes.resize(static_cast<std::size_t>(size));
  return bytes;
}

void check_same(std::span<const std::uint8_t> actual, const Bytes& expected, Place place) {
  check_equal(std::ssize(actual), std::ssize(expected), place);
  if (std::equal(actual.begin(), actual.end(), expected.begin())) return;
  const auto wrong = std::mismatch(actual.begin(), actual.end(), expected.begin()).first;
  check(false,
        "byte " + std::to_string(wrong - actual.begin()) + " of " + std::to_string(actual.size()) +
            " is " + (*wrong == blank_byte ? "blank" : "wrong"),
        place);
}

Exchange::Exchange(int size, int seed, int from)
    : size_(size),
      seed_(seed),
      from_(from),
      out_(pattern(size, rank(), seed)),
      in_(blank(size + guard_size)) {}

MPI_Request Exchange::start_send(int to, int tag, MPI_Comm communicator) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(out(), size_, MPI_BYTE, to, tag, communicator, &request);
  return request;
}

MPI_Request Exchange::post_receive(int from, int tag, MPI_Comm communicator) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(in(), size_ + guard_size, MPI_BYTE, from, tag, communicator, &request);
  return request;
}

MPI_Status Exchange::receive(int from, int tag, MPI_Comm communicator) {
  MPI_Status status{};
  MPI_Recv(in(), size_, MPI_BYTE, from, tag, communicator, &status);
  return status;
}

void Exchange::verify(Place place) const {
  check_same(std::span(in_).first(out_.size()), pattern(size_, from_, seed_), place);
  check_same(std::span(in_).subspan(out_.size()), blank(guard_size), place);
  count_exchanged(size_, size_, from_);
}

void Exchange::reseed(int seed) {
  seed_ = seed;
  const Bytes fresh = pattern(size_, rank(), seed);
  std::copy(fresh.begin(), fresh.end(), out_.begin());
  std::fill(in_.begin(), in_.end(), blank_byte);
}

}  // namespace headway::test
