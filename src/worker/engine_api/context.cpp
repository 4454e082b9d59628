#include <headway/engine/context.hpp>

#include "worker/engine_api/access.hpp"

namespace headway {

using worker::EngineAccess;

Context::Context(const ContextOptions& options) : Context(Engine::shared(), options) {}

Context::Context(const Engine& engine, const ContextOptions& options) {
  const std::shared_ptr<engine::Engine>& owner = EngineAccess::of(engine);
  if (owner->inherited()) owner->require_usable();
  state_ = &engine::UserContext::make(owner, options.lock, options.name);
}

Context::~Context() {
  if (state_ == nullptr || state_->context.inherited()) return;
  if (const engine::Context& context = state_->context; context.has_holds()) {
    context.engine().log()->write(
        LogLevel::warning, "the context \"{}\" was destroyed while it was held", context.name());
  }
  state_->drop_reference();
}

Hold Context::hold() {
  lock();
  return EngineAccess::hold(state_);
}

Hold Context::try_hold() noexcept { return EngineAccess::hold(try_lock() ? state_ : nullptr); }

[[gnu::flatten]] void Context::lock() { EngineAccess::of(*this).context.hold(); }

bool Context::try_lock() noexcept {
  return state_ != nullptr && !state_->context.inherited() && state_->context.try_hold();
}

[[gnu::flatten]] void Context::unlock() noexcept {
  if (state_ != nullptr) state_->let_go();
}

bool Context::held_by_this_thread() const noexcept {
  return state_ != nullptr && state_->context.held_by_this_thread();
}

void Context::post(Function<void()> command) {
  worker::require_present(static_cast<bool>(command), "command");
  EngineAccess::of(*this).post(std::move(command));
}

}  // namespace headway
