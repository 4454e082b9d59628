#include "engine/watch.hpp"

#include "base/failure.hpp"
#include "engine/engine.hpp"

namespace headway::engine {
namespace {

// What a watch with `interest` is told. An error ends any read or write, so those would not block.
Io concern(Io events, Io interest) noexcept {
  if (interest == Io::none) return Io::none;
  return has(events, Io::error) ? interest | Io::error : events & interest;
}

}  // namespace

Watch::Watch(Context& context, std::string_view name, os::NativeHandle handle, Handler handler,
             Mode mode)
    : Event(Kind::plain, context, name, std::move(handler)), mode_(mode) {
  const Engine::Guard guard = engine().lock();
  engine().watches().add(*this, handle);
  kind_ = Kind::watch;  // Only now, as a failure leaves just the Event to be destroyed.
}

void Watch::arm(Io interest) noexcept {
  const Engine::Guard guard = engine().lock();
  if (engine().watches().change(*this, interest)) static_cast<void>(engine().withdraw(*this));
}

Io Watch::events() noexcept { return Dispatcher::events_of_this_run(); }

void WatchTable::attach(os::Poller& poller) {
  for (const auto& [handle, descriptor] : descriptors_) {
    poller.add(handle, descriptor.key, Io::none, os::Trigger::once);
  }
  poller_ = &poller;
  for (auto& [handle, descriptor] : descriptors_) {
    descriptor.armed = Io::none;
    descriptor.trigger = os::Trigger::once;
    update(descriptor);
  }
}

void WatchTable::add(Watch& watch, os::NativeHandle handle) {
  if (poller_ == nullptr) throw Engine::stopped_error();
  if (++last_serial_ == 0) last_serial_ = 1;
  const os::Poller::Key key = last_serial_ * first_key + static_cast<std::uint32_t>(handle);
  const auto [entry, is_new] = descriptors_.try_emplace(handle);
  WatchedDescriptor& descriptor = entry->second;
  try {
    if (poller_->add(handle, key, Io::none, os::Trigger::once)) {
      // Any watches here are of an earlier file with this number, closed before they were removed.
      descriptor.watches.drain([](Watch& stale) { stale.descriptor_ = nullptr; });
    } else if (is_new) {
      throw base::failure(std::make_error_code(std::errc::bad_file_descriptor),
                          "descriptor {} was closed, and its number is now the engine's own",
                          handle);
    } else {
      watch.descriptor_ = &descriptor;
      return descriptor.watches.push_back(watch);
    }
  } catch (...) {
    if (is_new) descriptors_.erase(entry);
    throw;
  }
  descriptor.handle = handle;
  descriptor.key = key;
  descriptor.armed = Io::none;
  descriptor.trigger = os::Trigger::once;
  watch.descriptor_ = &descriptor;
  descriptor.watches.push_back(watch);
}

void WatchTable::remove(Watch& watch) noexcept {
  WatchedDescriptor* const descriptor = std::exchange(watch.descriptor_, nullptr);
  if (descriptor == nullptr) return;
  descriptor->watches.erase(watch);
  if (!descriptor->watches.empty()) return update(*descriptor);
  const os::NativeHandle handle = descriptor->handle;
  if (poller_ != nullptr) poller_->remove(handle);
  descriptors_.erase(handle);
}

bool WatchTable::change(Watch& watch, Io interest) noexcept {
  watch.interest_ = interest;
  if (watch.descriptor_ != nullptr) update(*watch.descriptor_);
  if (watch.mode_ == Watch::Mode::once || watch.ready_ == Io::none) return false;
  watch.ready_ = concern(watch.ready_, interest);
  return watch.ready_ == Io::none;
}

bool WatchTable::take_report(Watch& watch, Io events) noexcept {
  const Io ready = concern(events, watch.interest_);
  if (watch.busy_ || ready == Io::none) return false;
  watch.ready_ = ready;
  if (watch.mode_ == Watch::Mode::once) {
    watch.interest_ = Io::none;
  } else {
    watch.busy_ = true;
  }
  return true;
}

void WatchTable::settle(os::Poller::Key key) noexcept {
  if (WatchedDescriptor* const descriptor = find(key)) update(*descriptor);
}

void WatchTable::release(Watch& watch) noexcept {
  if (std::exchange(watch.busy_, false) && watch.descriptor_ != nullptr) update(*watch.descriptor_);
}

WatchedDescriptor* WatchTable::find(os::Poller::Key key) noexcept {
  const auto found = descriptors_.find(static_cast<os::NativeHandle>(key % first_key));
  return found != descriptors_.end() && found->second.key == key ? &found->second : nullptr;
}

// With no interest the trigger is `once`, since an error would be reported for ever otherwise.
void WatchTable::update(WatchedDescriptor& descriptor) noexcept {
  Io interest = Io::none;
  os::Trigger trigger = os::Trigger::once;
  descriptor.watches.for_each([&](const Watch& watch) {
    if (watch.busy_ || watch.interest_ == Io::none) return;
    interest = interest | watch.interest_;
    if (watch.mode_ == Watch::Mode::level) trigger = os::Trigger::level;
  });
  if (poller_ == nullptr || (interest == descriptor.armed && trigger == descriptor.trigger)) return;
  descriptor.armed = interest;
  descriptor.trigger = trigger;
  poller_->change(descriptor.handle, descriptor.key, interest, trigger);
}

}  // namespace headway::engine
