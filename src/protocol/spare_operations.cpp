#include "protocol/spare_operations.hpp"

namespace headway::protocol {
namespace {

constexpr std::size_t most_for_a_thread = 1024;

struct Enrolment {
  Enrolment() noexcept { SpareOperations::of_this_thread() = SpareOperations(most_for_a_thread); }
  Enrolment(const Enrolment&) = delete;
  Enrolment& operator=(const Enrolment&) = delete;
  ~Enrolment() { SpareOperations::of_this_thread().clear(); }
};

}  // namespace

void SpareOperations::enrol_this_thread() noexcept {
  static constinit thread_local bool enrolled = false;
  if (std::exchange(enrolled, true)) return;
  static thread_local const Enrolment enrolment;
}

void SpareOperations::clear() noexcept {
  while (const Operation* const operation = take()) delete operation;
  room_ = 0;
}

}  // namespace headway::protocol
