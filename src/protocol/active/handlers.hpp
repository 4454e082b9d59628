#pragma once

#include <headway/active.hpp>

#include <memory>
#include <unordered_map>

#include "base/log.hpp"
#include "engine/engine.hpp"
#include "engine/user_code.hpp"
#include "protocol/access.hpp"
#include "protocol/active/delivery.hpp"

namespace headway::protocol {

// One worker's handlers for active messages. With the context held, but a handler is the user's,
// and may be destroyed only without it.
class Handlers {
 public:
  // It is a task so that one that is running can be destroyed after its run.
  struct Handler final : engine::OwnedTask {
    explicit Handler(ActiveHandler given) noexcept : function(std::move(given)) {}
    void run() noexcept override {}

    ActiveHandler function;
  };
  using Table = std::unordered_map<HandlerId, std::unique_ptr<Handler>>;

  Handlers(engine::Context& context, const base::Log& log)
      : context_(context), log_(log), resume_timer_(context, "active messages", [this] {
          // Whoever releases the context next runs them, unless that is the thread that left them.
          if (context_.tasks().due()) resume_soon();
        }) {}

  // Has the engine run the tasks that a thread leaves.
  void resume_soon() noexcept { resume_timer_.start_now(); }

  // Swaps `handler`, which may be null, with the present one. Throws bad_alloc.
  void swap(HandlerId id, std::unique_ptr<Handler>& handler) {
    std::swap(table_[id], handler);
    if (!table_[id]) table_.erase(id);
    recent_ = nullptr;
    if (handler && handler.get() == running_) context_.tasks().push(std::move(handler));
  }
  [[nodiscard]] Table take_all() noexcept {
    recent_ = nullptr;
    return std::move(table_);
  }

  // Null if there is none.
  [[nodiscard]] Handler* find(HandlerId id) noexcept {
    return recent_ != nullptr && id == recent_id_ ? recent_ : look_up(id);
  }

  // The last tiny message, with nothing left to decline: ready made for the next one.
  [[nodiscard]] Delivery::Owned& spare() noexcept { return spare_; }

  // For a task. Calls the handler for `message`, if there still is one.
  void call(engine::Hold& hold, ActiveMessage& message) noexcept {
    Handler* const handler = find(message.id());
    if (handler == nullptr) return;
    running_ = handler;
    engine::outside(hold, [&] {
      const detail::Delivered* const own = detail::Access::delivered(message);
      engine::call_user(&log_, [&] { handler->function(message); });
      // One that the handler put in its place may be another worker's.
      if (detail::Access::delivered(message) != own) message = {};
    });
    if (hold) running_ = nullptr;
  }

 private:
  [[gnu::noinline]] Handler* look_up(HandlerId id) noexcept {
    const auto found = table_.find(id);
    recent_id_ = id;
    return recent_ = found == table_.end() ? nullptr : found->second.get();
  }

  Handler* recent_ = nullptr;
  HandlerId recent_id_ = 0;
  const Handler* running_ = nullptr;
  Delivery::Owned spare_;
  Table table_;
  engine::Context& context_;
  const base::Log& log_;
  engine::Timer resume_timer_;
};

}  // namespace headway::protocol
