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

template <class Visit>
void WatchTable::for_each_descriptor(Visit visit) {
  for (const std::unique_ptr<Page>& page : pages_) {
    if (!page) continue;
    for (WatchedDescriptor& descriptor : *page) {
      if (descriptor.key != 0) visit(descriptor);
    }
  }
}

void WatchTable::attach(os::Poller& poller) {
  for_each_descriptor([&](const WatchedDescriptor& descriptor) {
    poller.add(descriptor.handle, descriptor.key, Io::none, os::Trigger::once);
  });
  poller_ = &poller;
  for_each_descriptor([this](WatchedDescriptor& descriptor) {
    descriptor.armed = Io::none;
    descriptor.trigger = os::Trigger::once;
    update(descriptor);
  });
}

WatchedDescriptor& WatchTable::place_for(os::NativeHandle handle) {
  const auto number = static_cast<std::size_t>(handle);
  if (number / page_size >= pages_.size()) pages_.resize(number / page_size + 1);
  std::unique_ptr<Page>& page = pages_[number / page_size];
  if (!page) page = std::make_unique<Page>();
  return (*page)[number % page_size];
}

void WatchTable::add(Watch& watch, os::NativeHandle handle) {
  if (poller_ == nullptr) throw Engine::stopped_error();
  if (++last_serial_ == 0) last_serial_ = 1;
  const os::Poller::Key key = last_serial_ * first_key + static_cast<std::uint32_t>(handle);
  WatchedDescriptor& descriptor = place_for(handle);
  if (poller_->add(handle, key, Io::none, os::Trigger::once)) {
    // Any watches here are of an earlier file with this number, closed before they were removed.
    descriptor.watches.drain([](Watch& stale) { stale.descriptor_ = nullptr; });
    descriptor.handle = handle;
    descriptor.key = key;
    descriptor.armed = Io::none;
    descriptor.trigger = os::Trigger::once;
  } else if (descriptor.key == 0) {
    throw base::failure(std::make_error_code(std::errc::bad_file_descriptor),
                        "descriptor {} was closed, and its number is now the engine's own", handle);
  }
  watch.descriptor_ = &descriptor;
  descriptor.watches.push_back(watch);
}

void WatchTable::remove(Watch& watch) noexcept {
  WatchedDescriptor* const descriptor = std::exchange(watch.descriptor_, nullptr);
  if (descriptor == nullptr) return;
  descriptor->watches.erase(watch);
  if (!descriptor->watches.empty()) return update(*descriptor);
  if (poller_ != nullptr) poller_->remove(descriptor->handle);
  descriptor->key = 0;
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
  if (key < first_key) return nullptr;
  const std::size_t number = key % first_key;
  WatchedDescriptor& descriptor = (*pages_[number / page_size])[number % page_size];
  return descriptor.key == key ? &descriptor : nullptr;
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
