#pragma once

#include <memory>
#include <utility>

#include "engine/engine.hpp"

namespace headway::engine {

// Keeps an engine's thread running. Letting go may wait for the thread to end.
class Lease {
 public:
  Lease() = default;
  // Throws Error.
  explicit Lease(Engine& engine, Engine::Need need = Engine::Need::registration,
                 const Configuration* offered = nullptr)
      : need_(need) {
    engine.retain(need, offered);
    engine_ = &engine;
  }
  Lease(Lease&& other) noexcept
      : engine_(std::exchange(other.engine_, nullptr)), need_(other.need_) {}
  Lease& operator=(Lease&& other) noexcept {
    Lease previous(std::move(other));
    std::swap(engine_, previous.engine_);
    std::swap(need_, previous.need_);
    return *this;
  }
  ~Lease() {
    if (engine_ != nullptr) engine_->release(need_);
  }

  explicit operator bool() const noexcept { return engine_ != nullptr; }

 private:
  Engine* engine_ = nullptr;
  Engine::Need need_ = Engine::Need::registration;
};

}  // namespace headway::engine
