#include "engine/event.hpp"

#include "engine/engine.hpp"

namespace headway::engine {

Event::Event(Kind kind, Context& context, std::string_view name, Handler handler)
    : handler_(std::move(handler)), kind_(kind) {
  const Engine::Guard guard = context.engine().lock();
  account_ = &context.engine().dispatcher().open_account(context, name);
}

Engine& Event::engine() const noexcept { return context().engine(); }

bool Event::raise() noexcept {
  Engine::Guard guard = engine().lock();
  return engine().raise(guard, *this);
}

Handler Event::retire(Wait wait, Handler epilogue) noexcept {
  if (retired()) return epilogue;
  Engine& owner = engine();
  Engine::Guard guard = owner.lock();
  return owner.dispatcher().retire(guard, *this, wait, std::move(epilogue));
}

}  // namespace headway::engine
