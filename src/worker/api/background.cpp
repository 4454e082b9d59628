// The members of Worker that concern what goes on behind the program's back.
#include <headway/worker.hpp>

#include "worker/api/start.hpp"
#include "worker/engine_api/access.hpp"

namespace headway {

using worker::Visit;

void Worker::away() noexcept {
  if (const Visit visit(home_); visit) visit.core()->pump().hand_over();
}

void Worker::set_progress(Progress policy) {
  if (const Visit visit(home_); visit) visit.core()->set_progress(policy);
}

Hold Worker::hold() noexcept {
  if (home_ == nullptr || !home_->context.tasks().take_turn()) return {};
  return worker::EngineAccess::hold(&home_->context.tasks());
}

Hold Worker::try_hold() noexcept {
  if (home_ == nullptr || !home_->context.tasks().try_take_turn()) return {};
  return worker::EngineAccess::hold(&home_->context.tasks());
}

WorkerStatistics Worker::statistics() const {
  const Visit visit(home_);
  return visit ? visit.core()->statistics() : WorkerStatistics{};
}

}  // namespace headway
