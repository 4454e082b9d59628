/// @file
/// A worker in someone else's event loop.
#pragma once

#include <headway/engine/types.hpp>
#include <headway/export.hpp>
#include <headway/options.hpp>

#include <cstddef>
#include <memory>

namespace headway {

class Worker;

namespace detail {
class NotifierState;
}

/// One descriptor that becomes readable when a worker has something for the program: an operation
/// has finished since the last `take`, or a callback is due. Transfers go on in the background, but
/// while this exists the worker's callbacks run only inside `take`, and so on the loop's thread.
/// Under `Progress::manual` data moves only in `wait`, so a loop must call `Worker::progress`
/// itself.
///
/// A send that is finished when it is returned is no news. Any thread may call any member. It may
/// outlive its worker, whose destructor runs the callbacks that are left. `Worker::close` needs
/// them too, so waiting for that on the thread that last took them gives
/// `Errc::blocked_in_callback`.
class HEADWAY_EXPORT Notifier {
 public:
  /// Throws `Error` if `worker` has one already.
  explicit Notifier(Worker& worker);
  Notifier(const Notifier&) = delete;
  Notifier& operator=(const Notifier&) = delete;
  /// Callbacks run as usual again, and those that are due run here.
  ~Notifier();

  /// For the loop to watch for reading. It stays this object's: do not read or close it.
  [[nodiscard]] Descriptor descriptor() const noexcept;

  /// Makes the descriptor quiet, and runs the callbacks that were due. Returns how many operations
  /// have finished since the last call; `Request::test` says which. It never blocks.
  std::size_t take() noexcept;

  /// Sleeps until the descriptor is readable. Returns false if `deadline` came first. In a callback
  /// it does not sleep.
  bool wait(Deadline deadline = {}) const noexcept;

  /// Makes the descriptor readable until the next `take`, which wakes whoever sleeps on it.
  void wake() const noexcept;

 private:
  std::unique_ptr<detail::NotifierState> state_;
};

}  // namespace headway
