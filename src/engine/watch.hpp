#pragma once

#include <headway/engine/types.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "engine/event.hpp"
#include "os/poller.hpp"

namespace headway::engine {

struct OnDescriptor;
struct WatchedDescriptor;

// Reports a descriptor. It must go before that is closed.
class Watch : public Event, public base::ListNode<OnDescriptor> {
 public:
  enum class Mode : bool {
    once,   // One report for each `arm`. It may be spurious.
    level,  // For as long as the descriptor is ready.
  };

  // It starts disarmed. Throws Error.
  Watch(Context& context, std::string_view name, os::NativeHandle handle, Handler handler,
        Mode mode = Mode::once);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { retire(Wait::yes); }

  void arm(Io interest = Io::read) noexcept;
  void disarm() noexcept { arm(Io::none); }

  // In a watch's handler: what has happened.
  [[nodiscard]] static Io events() noexcept;

 private:
  friend class WatchTable;

  WatchedDescriptor* descriptor_ = nullptr;  // Null once it has left the table.
  Mode mode_;
  Io interest_ = Io::none;
  Io ready_ = Io::none;
  bool busy_ = false;  // Reported, and its handler has yet to return. It is not listened for.
};

struct WatchedDescriptor {
  os::NativeHandle handle = os::no_handle;
  os::Poller::Key key = 0;  // Zero while it has no watches.
  // What the poller was last told, or has made of it.
  Io armed = Io::none;
  os::Trigger trigger = os::Trigger::once;
  base::IntrusiveList<Watch, OnDescriptor> watches;
};

// One engine's watches, by descriptor. Under its mutex.
class WatchTable {
 public:
  // Keys below this are free for other uses.
  static constexpr os::Poller::Key first_key = os::Poller::Key{1} << 32U;

  // Moves every watch to a new poller. Throws Error, having changed nothing.
  void attach(os::Poller& poller);
  void detach() noexcept { poller_ = nullptr; }

  void add(Watch& watch, os::NativeHandle handle);
  void remove(Watch& watch) noexcept;
  // Returns whether a report that waits has lost its reason.
  [[nodiscard]] bool change(Watch& watch, Io interest) noexcept;

  // Passes `report` each watch that `ready` concerns.
  template <class Report>
  void match(const os::Poller::Ready& ready, Report report) noexcept {
    WatchedDescriptor* const descriptor = find(ready.key);
    if (descriptor == nullptr) return;
    if (descriptor->trigger == os::Trigger::once) descriptor->armed = Io::none;
    descriptor->watches.for_each([&](Watch& watch) {
      if (take_report(watch, ready.events)) report(watch);
    });
  }
  // Before the engine sleeps again: stops listening for the watches that have yet to run.
  void settle(os::Poller::Key key) noexcept;

  static Io take_events(Watch& watch) noexcept { return std::exchange(watch.ready_, Io::none); }
  // Its handler has returned, or will not run.
  void release(Watch& watch) noexcept;

 private:
  static constexpr std::size_t page_size = 128;
  using Page = std::array<WatchedDescriptor, page_size>;

  template <class Visit>
  void for_each_descriptor(Visit visit);
  WatchedDescriptor& place_for(os::NativeHandle handle);
  static bool take_report(Watch& watch, Io events) noexcept;
  [[nodiscard]] WatchedDescriptor* find(os::Poller::Key key) noexcept;
  void update(WatchedDescriptor& descriptor) noexcept;

  os::Poller* poller_ = nullptr;
  std::vector<std::unique_ptr<Page>>
      pages_;  // By number, which spares a wake-up the misses of a hash.
  // In each key, so that a report which outlives its descriptor finds nothing.
  std::uint32_t last_serial_ = 0;
};

}  // namespace headway::engine
