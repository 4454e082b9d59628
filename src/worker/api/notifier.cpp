#include <headway/notifier.hpp>
#include <headway/worker.hpp>

#include "worker/api/start.hpp"

namespace headway {

// Its worker may be gone, and its home be another's.
class detail::NotifierState {
 public:
  explicit NotifierState(Home& its_home) : home(its_home) {}

  // With the context held. Null unless this is still its notifier.
  [[nodiscard]] worker::Core* core() const noexcept {
    return home.core != nullptr && home.core->signal() == &signal ? home.core : nullptr;
  }

  Home& home;
  engine::Signal signal;  // Under the home's context.
};

Notifier::Notifier(Worker& worker) {
  detail::Home* const home = detail::Access::home(worker);
  const worker::Visit visit(home);
  worker::Core& core = visit.present_core();
  if (core.signal() != nullptr) throw Error(Errc::in_use, "the worker has a notifier already");
  state_ = std::make_unique<detail::NotifierState>(*home);
  core.set_signal(&state_->signal);
}

Notifier::~Notifier() {
  const engine::Hold hold(state_->home.context);
  if (!hold) {
    // Its descriptor was closed for it, and the number may be another's by now.
    std::ignore = state_.release();
  } else if (worker::Core* const core = state_->core()) {
    core->set_signal(nullptr);
  }
}

Descriptor Notifier::descriptor() const noexcept { return state_->signal.native(); }

std::size_t Notifier::take() noexcept {
  detail::Home& home = state_->home;  // A callback may destroy this.
  std::size_t finished = 0;
  {
    const engine::Hold hold(home.context);
    if (!hold) return 0;
    finished = state_->signal.clear();
    if (state_->core() == nullptr) return finished;
  }
  home.context.tasks().run_signalled();
  // The loop is about to sleep, so whatever a callback has begun is left to the background.
  if (const worker::Visit visit(&home); visit) visit.core()->pump().hand_over();
  return finished;
}

bool Notifier::wait(Deadline deadline) const noexcept {
  const auto with_pump = [this](void (engine::Pump::*member)() noexcept) {
    const engine::Hold hold(state_->home.context);
    if (hold && state_->core() != nullptr) (state_->core()->pump().*member)();
    return static_cast<bool>(hold);
  };
  if (!with_pump(&engine::Pump::add_onlooker)) return false;
  const base::Time until = engine::UserCode::running() ? base::Clock::now() : deadline.time();
  const os::NativeHandle handle = descriptor();
  bool readable = false;
  do {
    readable = os::wait_readable({&handle, 1}, until).any();
  } while (!readable && base::Clock::now() < until);
  with_pump(&engine::Pump::remove_onlooker);
  return readable;
}

void Notifier::wake() const noexcept {
  if (const engine::Hold hold(state_->home.context); hold) state_->signal.raise();
}

}  // namespace headway
