#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/clock.hpp"
#include "base/intrusive_list.hpp"
#include "engine/engine.hpp"
#include "os/poller.hpp"

namespace headway::engine {

// Something that makes progress when polled. Every call is made with the context held.
class Source {
 public:
  struct Traits {
    os::NativeHandle handle;  // Readable once an armed source has work.
    bool urgent;              // The handle must be heard while it is disarmed, too.
    bool costly;              // A poll is a system call, even if it finds nothing.
  };

  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  [[nodiscard]] virtual Traits traits() const noexcept = 0;
  // A bounded amount of work. Returns whether there was any.
  virtual bool poll() noexcept = 0;
  // Returns true if later work will make the handle readable, and false if there is work now.
  // Either way `disarm` follows before the next poll.
  virtual bool arm() noexcept = 0;
  virtual void disarm() noexcept = 0;
  // The handle was readable.
  virtual void notified() noexcept = 0;
};

// A thread that sleeps until something is ready. It may be in several pumps, through a Bed in each.
struct Sleeper {
  std::function<bool()> ready;  // Called by other threads too, with a context held.
  std::atomic<std::uint32_t> woken{0};
};

struct Bed : base::ListNode<> {
  Sleeper* sleeper = nullptr;
};

// Decides who polls a context's sources: the application while it does, a thread that blocks, or
// else the engine. No poll knows that it is the last, so the invariant is that every source is
// armed, or the timer is pending. Every call is made with the context held.
class Pump {
 public:
  explicit Pump(Loop loop);

  // Sources stay until `clear`.
  void add(Source& source);
  void clear() noexcept;

  // One pass for the application. Returns whether anything moved.
  bool poll() noexcept {
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    if (state_ != State::watching) [[unlikely]] {
      resume();
    }
    return pass();
  }

  // A source has work that its arming does not cover, such as output that found no room.
  void stir() noexcept;
  // The caller will not poll for a while, so the engine takes over now.
  void hand_over() noexcept;
  // Whether the application has polled lately.
  [[nodiscard]] bool watching() const noexcept { return state_ == State::watching; }

  // Sleeps, with the context released, until `sleeper` may be ready or `deadline` passes. The
  // first to sleep waits on the sources themselves, which spares it a detour through the engine.
  void sleep(Hold& hold, Sleeper& sleeper, base::Time deadline) noexcept;
  void add_bed(Bed& bed) noexcept { beds_.push_back(bed); }
  void wake_ready_sleepers() noexcept;
  [[nodiscard]] bool has_sleepers() const noexcept { return !beds_.empty(); }

 private:
  enum class State : std::uint8_t {
    watching,  // The application polls; the timer checks that it still does.
    serving,   // The engine polls, a slice each time that the timer fires.
    parked,    // All armed, and the engine listens.
    blocked,   // All armed, and the leading sleeper listens.
  };

  struct Member {
    Source* source;
    Source::Traits traits;
    bool armed = false;
    bool heard = false;          // The engine's watch is armed.
    std::uint32_t outshone = 0;  // Passes in which only others had work, since it last had any.
    std::unique_ptr<Watch> watch;
  };

  bool pass() noexcept {
    if (members_.size() == 1) [[likely]] {
      return members_.front().source->poll();
    }
    return pass_over_several();
  }
  bool pass_over_several() noexcept;
  void resume() noexcept;
  void watch() noexcept;
  void serve() noexcept;
  bool park() noexcept;
  bool lead(Hold& hold, Sleeper& sleeper, base::Time deadline) noexcept;
  bool arm_all() noexcept;
  void disarm_all() noexcept;
  static void disarm(Member& member) noexcept;
  static void hear(Member& member, bool heard) noexcept;
  void on_readable(Member& member) noexcept;
  std::optional<Timer::Postponement> sample() noexcept;

  std::atomic<std::uint64_t> polls_{0};
  State state_ = State::parked;
  std::vector<Member> members_;
  Loop loop_;

  // Shared with `sample`, which runs without the context. A period of zero means "do not sample".
  std::atomic<std::uint64_t> sampled_polls_{0};
  std::atomic<base::Duration> period_{};

  base::Time last_work_;
  base::Time linger_until_;
  base::IntrusiveList<Bed> beds_;
  const Sleeper* leader_ = nullptr;
  bool leader_signalled_ = false;
  os::Waker waker_;
  Timer timer_;
};

}  // namespace headway::engine
