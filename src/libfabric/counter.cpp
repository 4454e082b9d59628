#include "counter.hpp"

#include "idling.hpp"

namespace headway::libfabric {

Counter::Counter(Domain& domain, const fi_cntr_attr& attributes, void* context)
    : Object(std::type_identity<Counter>{}, FI_CLASS_CNTR, context),
      domain_(domain),
      router_(domain.router()),
      descriptor_(attributes.wait_obj) {
  static constinit fi_ops_cntr table{.size = sizeof table,
                                     .read = slot<&Counter::read<&Values::successes>>,
                                     .readerr = slot<&Counter::read<&Values::failures>>,
                                     .add = slot<&Counter::change<&Values::successes, true>>,
                                     .set = slot<&Counter::change<&Values::successes, false>>,
                                     .wait = slot<&Counter::wait>,
                                     .adderr = slot<&Counter::change<&Values::failures, true>>,
                                     .seterr = slot<&Counter::change<&Values::failures, false>>};
  allow_flags(attributes.flags, 0);
  if (attributes.events != FI_CNTR_EVENTS_COMP) {
    refuse(FI_ENOSYS, "a counter can count only completions");
  }
  ops = &table;
}

Counter::~Counter() { router_.forget(descriptor_); }

template <Counter::Which which>
std::uint64_t Counter::read() {
  std::unique_lock held(router_.lock());
  router_.collect();
  const std::uint64_t value = now_.*which;
  const bool changed = std::exchange(seen_.*which, value) != value;
  if (sleeper_ == std::this_thread::get_id()) seen_by_sleeper_.*which = value;
  if (which == &Values::failures) unreported_failure_ = false;
  held.unlock();
  Idling::note_poll(changed);
  return value;
}

template <Counter::Which which, bool adds>
int Counter::change(std::uint64_t value) {
  const std::scoped_lock held(router_.lock());
  router_.collect();  // What has finished comes before this.
  router_.stir();
  now_.*which = adds ? now_.*which + value : value;
  was_set_ |= !adds;
  if (which == &Values::failures) unreported_failure_ = adds && (unreported_failure_ || value > 0);
  return 0;
}

int Counter::wait(std::uint64_t threshold, int timeout) {
  std::unique_lock held(router_.lock());
  const std::uint64_t failures = now_.failures;
  int result = -FI_ETIMEDOUT;
  const auto ready = [&] {
    if (now_.successes >= threshold) {
      result = 0;
    } else if (std::exchange(unreported_failure_, false) || now_.failures != failures) {
      result = -FI_EAVAIL;
    }
    return result != -FI_ETIMEDOUT;
  };
  router_.collect();
  const bool over = ready() || timeout == 0;
  held.unlock();
  if (over) {
    Idling::note_poll(result != -FI_ETIMEDOUT);
  } else {
    router_.wait(deadline_in(timeout), ready);
  }
  return result;
}

bool Counter::may_sleep() {
  return router_.may_sleep(descriptor_, [this] {
    sleeper_ = std::this_thread::get_id();
    const bool differs = std::exchange(seen_by_sleeper_, now_) != now_;
    return std::exchange(was_set_, false) || differs;
  });
}

}  // namespace headway::libfabric
