#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <span>

#include "base/clock.hpp"
#include "os/handle.hpp"

namespace headway::os {

// Errors and hang-ups count as both.
enum class Interest : std::uint8_t { none, read, write, both };

enum class Trigger : std::uint8_t {
  level,  // For as long as it is ready.
  once,   // Then not again until the next `change`.
  edge,   // Each time it becomes ready.
};

// A set of handles to wait for. It is itself readable while one of them is ready.
class Poller {
 public:
  using Key = std::uint64_t;
  using Batch = std::array<Key, 64>;

  Poller();

  void add(NativeHandle handle, Key key, Interest interest, Trigger trigger);
  void change(NativeHandle handle, Key key, Interest interest, Trigger trigger) noexcept;
  void remove(NativeHandle handle) noexcept;

  // The keys of what is ready now.
  std::span<const Key> ready(Batch& batch) noexcept { return wait(batch, base::Time{}); }
  // The same, waiting for the first until `deadline`, which it rounds up to a millisecond.
  std::span<const Key> wait(Batch& batch, base::Time deadline) noexcept;

  [[nodiscard]] NativeHandle native() const noexcept { return handle_.native(); }

 private:
  Handle handle_;
};

// Readable from `signal`, which any thread may call, until `clear`.
class Waker {
 public:
  Waker();
  void signal() noexcept;
  void clear() noexcept;
  [[nodiscard]] NativeHandle native() const noexcept { return handle_.native(); }

 private:
  Handle handle_;
};

// Becomes readable at an exact time. Any thread may set it.
class Alarm {
 public:
  Alarm();
  void set(base::Time when) noexcept;
  [[nodiscard]] NativeHandle native() const noexcept { return handle_.native(); }

 private:
  Handle handle_;
};

inline constexpr std::size_t most_awaited = 16;

// Sleeps until one of `handles` is readable, and says which. May return early with none.
std::bitset<most_awaited> wait_readable(std::span<const NativeHandle> handles,
                                        base::Time deadline) noexcept;

}  // namespace headway::os
