#pragma once

#include <headway/engine/hold.hpp>

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "engine/command_queue.hpp"
#include "engine/engine.hpp"
#include "engine/lease.hpp"

namespace headway::engine {

// A context that users hold, and whose handlers are theirs. It goes back to its pool with its last
// reference. Any thread may use it.
class UserContext final : public detail::Holdable {
 public:
  // With one reference, which is the caller's. Throws bad_alloc.
  static UserContext& make(std::shared_ptr<Engine> engine, Lock lock, std::string name);
  // The one whose `context` this is.
  static UserContext& of(Context& context) noexcept;

  UserContext(Engine& engine, Lock lock);

  void add_reference() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void drop_reference() noexcept;

  // Releases one hold.
  void let_go() noexcept override;

  // Throws Error.
  void post(Handler&& command);

  struct OwnedContext : Context {
    OwnedContext(UserContext& its_owner, Engine& engine, Lock lock)
        : Context(engine, lock, {}), owner(its_owner) {}
    UserContext& owner;
  } context;

 private:
  Lock lock_;
  std::atomic<std::size_t> references_{0};
  std::shared_ptr<Engine> engine_;
  Lease commands_lease_;  // From the first command on, so that the thread does not come and go.
  CommandQueue commands_;
};

// One reference to a user's context.
class ContextReference {
 public:
  ContextReference() = default;
  explicit ContextReference(UserContext& context) noexcept : context_(&context) {
    context.add_reference();
  }
  ContextReference(ContextReference&& other) noexcept
      : context_(std::exchange(other.context_, nullptr)) {}
  ContextReference& operator=(ContextReference&& other) noexcept {
    ContextReference previous(std::move(other));
    std::swap(context_, previous.context_);
    return *this;
  }
  ~ContextReference() {
    if (context_ != nullptr) context_->drop_reference();
  }

  UserContext& operator*() const noexcept { return *context_; }
  UserContext* operator->() const noexcept { return context_; }

 private:
  UserContext* context_ = nullptr;
};

}  // namespace headway::engine
