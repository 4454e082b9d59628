/// @file
/// Counting finished operations, for when their results do not matter one by one.
#pragma once

#include <headway/export.hpp>
#include <headway/request.hpp>

#include <cstdint>
#include <system_error>

namespace headway {

class Worker;

namespace detail {
struct CounterState;
}

/// Counts one worker's operations as they finish, whether or not they succeed:
///
///     for (const auto& block : blocks) counter.add(peer.put(block.data, region, block.offset));
///     counter.reached(blocks.size()).get();
///
/// Any number of threads, and any callback, may call its members at once; none blocks. Only moving
/// and destroying it need it to themselves. It may outlive its worker, and keeps its count.
class HEADWAY_EXPORT Counter {
 public:
  /// A count of zero, for `worker`'s operations. Throws `Error` if that was moved from.
  explicit Counter(Worker& worker);

  /// Takes over `other`, which may then only be assigned to or destroyed.
  Counter(Counter&& other) noexcept;
  /// Ends this counter as the destructor does, then takes over `other`.
  Counter& operator=(Counter&& other) noexcept;

  /// Cancels its unfinished operations, so that their buffers are free on return.
  ~Counter();

  /// Takes over `request`, finished or not, which counts once it has. Throws `Error`, and leaves it
  /// alone, if it is an unfinished one of another worker.
  void add(Request&& request);

  /// Adds to the count, for work of the program's own.
  void increment(std::uint64_t amount = 1) noexcept;

  /// Completes once the count is at least `threshold`, with the first failure so far, if any. Gives
  /// `Errc::closed` if the counter is destroyed first, or its worker closes and all of its
  /// operations finish short of that.
  Request reached(std::uint64_t threshold) noexcept;

  /// The count. It does not poll.
  [[nodiscard]] std::uint64_t count() const noexcept;
  /// How many of the counted operations failed.
  [[nodiscard]] std::uint64_t failures() const noexcept;
  /// Returns the first failure, and forgets it, so that `reached` reports the next.
  std::error_code take_failure() noexcept;

 private:
  detail::CounterState* state_ = nullptr;
};

}  // namespace headway
