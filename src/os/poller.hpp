#pragma once

#include <headway/engine/types.hpp>

#include <array>
#include <bitset>
#include <cstdint>
#include <span>

#include "base/clock.hpp"
#include "os/handle.hpp"

namespace headway::os {

enum class Trigger : std::uint8_t {
  level,  // For as long as it is ready.
  once,   // Then not again until the next `change`.
  edge,   // Each time it becomes ready.
};

// A set of handles to wait for. It is itself readable while one of them is ready. Errors and
// hang-ups are reported whatever the interest.
class Poller {
 public:
  using Key = std::uint64_t;
  struct Ready {
    Key key;
    Io events;
  };
  using Batch = std::array<Ready, 64>;

  Poller();

  // Returns false, and changes nothing, if it has that very file already. Throws Error.
  bool add(NativeHandle handle, Key key, Io interest, Trigger trigger);
  void change(NativeHandle handle, Key key, Io interest, Trigger trigger) noexcept;
  void remove(NativeHandle handle) noexcept;

  // What is ready now.
  std::span<const Ready> ready(Batch& batch) noexcept { return wait(batch, base::Time{}); }
  // The same, waiting for the first until `deadline`, which it rounds up to a millisecond.
  std::span<const Ready> wait(Batch& batch, base::Time deadline) noexcept;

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
