#include <headway/engine/thread.hpp>

#include "worker/engine_api/access.hpp"
#include "worker/engine_api/configuration.hpp"
#include "worker/settings_check.hpp"

namespace headway {
namespace {

engine::Configuration configuration_of(const Settings& settings) {
  worker::check_settings(settings);
  return {worker::placement_of(settings), settings.timer_resolution,
          std::make_shared<const base::Log>(settings.log_level, settings.log_sink)};
}

}  // namespace

os::Placement worker::placement_of(const Settings& settings) {
  return {settings.thread_cpus, settings.thread_priority, settings.thread_stack_min,
          settings.thread_stack_pad};
}

std::shared_ptr<engine::Engine> worker::shared_engine() {
  return {std::shared_ptr<engine::Engine>(),
          &engine::Engine::shared([] { return configuration_of(Settings::from_environment()); })};
}

Engine Engine::shared() { return Engine(worker::shared_engine()); }

void Engine::configure_shared(const Settings& settings) {
  worker::shared_engine()->configure(configuration_of(settings));
}

Engine::Engine() : Engine(Settings::from_environment()) {}

Engine::Engine(const Settings& settings)
    : engine_(engine::Engine::start_private("headway-private", configuration_of(settings))) {}

void Engine::post(Function<void()> command) const {
  worker::require_present(static_cast<bool>(command), "command");
  engine_->post(std::move(command));
}

void Engine::stop() const {
  engine_->stop(engine::UserCode::running() ? detail::Wait::no : detail::Wait::yes);
}

void Engine::stop_without_waiting() const { engine_->stop(detail::Wait::no); }

void Engine::start() const { engine_->start(); }

bool Engine::running() const noexcept { return engine_->running(); }

bool Engine::is_this_thread() const noexcept { return engine_->is_this_thread(); }

EngineStatistics Engine::statistics() const { return engine_->statistics(); }

}  // namespace headway
