#pragma once

#include <headway/engine/registration.hpp>
#include <headway/engine/statistics.hpp>
#include <headway/function.hpp>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/intrusive_list.hpp"

namespace headway::engine {

class Context;
class Engine;

using Handler = Function<void()>;
using detail::Wait;

// What one context's events of one name share. Under the engine's mutex.
struct Account {
  Context* context = nullptr;
  HandlerStatistics statistics;
  std::size_t runs = 0;  // Going on now. Each keeps it, as each event does.
};

// Something that the engine reports. Its handler runs with the context held, by whichever thread
// holds it. Any thread may use an event, and destroying it waits for a run on another.
//
// It has no virtual function, to keep timers small: `kind_` stands in for them.
class Event : public base::ListNode<Event> {
 public:
  // Throws bad_alloc.
  Event(Context& context, std::string_view name, Handler handler)
      : Event(Kind::plain, context, name, std::move(handler)) {}
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { retire(Wait::yes); }

  // Has the engine report it at its next turn. Returns false if the engine is stopped.
  bool raise() noexcept;

  // Ends it ahead of its destructor. If the handler is then still running, `epilogue` is called
  // once that has returned and been destroyed. Otherwise it is given back.
  Handler retire(Wait wait, Handler epilogue = {}) noexcept;

  // Destroys the handler after its next run, rather than keep it.
  void make_single_use() noexcept { single_use_ = true; }

  // Until it is retired.
  [[nodiscard]] Context& context() const noexcept { return *account_->context; }

 protected:
  enum class Kind : std::uint8_t { plain, timer, filtered_timer, watch };
  // Which list it is in, if any.
  enum class Place : std::uint8_t { wheel, queue, queue_and_missed };

  Event(Kind kind, Context& context, std::string_view name, Handler handler);

  [[nodiscard]] Engine& engine() const noexcept;
  [[nodiscard]] bool retired() const noexcept { return account_ == nullptr; }

 private:
  friend class Dispatcher;
  friend class Engine;
  friend class Timer;
  friend class TimerTable;
  friend class Watch;

  Account* account_ = nullptr;
  Handler handler_;  // Its runner has it while it runs, so that the event may go meanwhile.
  Kind kind_;
  Place place_ = Place::queue;
  bool single_use_ = false;
};

using EventQueue = base::IntrusiveList<Event, Event>;

}  // namespace headway::engine
