#include "worker/engine_api/access.hpp"

#include "base/failure.hpp"

namespace headway {

engine::UserContext& detail::EngineAccess::of(const Context& context) {
  worker::require_present(context.state_ != nullptr, "context");
  worker::require_own(context.state_->context);
  return *context.state_;
}

namespace worker {

[[gnu::noinline]] void refuse_empty(std::string_view what) {
  throw base::failure(Errc::bad_argument, "the {} is empty", what);
}

Stake Stake::take(engine::UserContext& context) {
  context.context.engine().retain(engine::Engine::Need::registration);
  context.add_reference();
  return Stake(&context);
}

Stake::~Stake() {
  if (context_ == nullptr) return;
  context_->context.engine().release(engine::Engine::Need::registration);
  context_->drop_reference();
}

}  // namespace worker
}  // namespace headway
