#include "engine/user_context.hpp"

#include "engine/context_pool.hpp"

namespace headway::engine {

UserContext::UserContext(Engine& engine, Lock lock)
    : context(*this, engine, lock), lock_(lock), commands_(context) {}

UserContext& UserContext::make(std::shared_ptr<Engine> engine, Lock lock, std::string name) {
  UserContext& made = ContextPool<UserContext>::take(*engine, lock);
  made.references_ = 1;
  made.engine_ = std::move(engine);
  const Engine::Guard guard = made.engine_->lock();
  made.context.rename(std::move(name));
  return made;
}

UserContext& UserContext::of(Context& context) noexcept {
  return static_cast<OwnedContext&>(context).owner;
}

void UserContext::drop_reference() noexcept {
  if (context.inherited() || references_.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  commands_.clear();
  const std::shared_ptr<Engine> engine = std::move(engine_);
  const Lease lease = std::move(commands_lease_);
  ContextPool<UserContext>::give_back(*this, lock_);
}

namespace {

[[gnu::noinline]] void report_stray_release(const Context& context) noexcept {
  context.engine().log()->write(LogLevel::error,
                                "the context \"{}\" was released by a thread that does not hold it",
                                context.name());
}

}  // namespace

void UserContext::let_go() noexcept {
  if (!context.inherited() && !context.release()) report_stray_release(context);
}

void UserContext::post(Handler&& command) {
  context.engine().require_usable();
  commands_.post(std::move(command), [this] {
    Handler keeper = [reference = ContextReference(*this)] {};
    if (!commands_lease_) commands_lease_ = Lease(context.engine(), Engine::Need::commands);
    return keeper;
  });
}

}  // namespace headway::engine
