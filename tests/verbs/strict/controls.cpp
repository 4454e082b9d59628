// What tests call, apart from `raise_event`.
#include "verbs/strict/state.hpp"

#include <array>
#include <utility>

namespace headway::test::strict {
namespace {

constexpr std::array counted{&Counts::post_calls,
                             &Counts::work_requests,
                             &Counts::signalled,
                             &Counts::inlined,
                             &Counts::sends,
                             &Counts::writes,
                             &Counts::reads,
                             &Counts::receives,
                             &Counts::shared_receives,
                             &Counts::registrations,
                             &Counts::remote_registrations,
                             &Counts::queue_pairs,
                             &Counts::resizes};
static_assert(sizeof(Counts) == counted.size() * sizeof(std::uint64_t));

// Returns how many there were.
template <class Visit>
std::size_t for_each_context(std::string_view name, Visit visit) {
  const Registry registry;
  std::size_t visited = 0;
  for (const auto& device : registry.objects.devices) {
    if (!name.empty() && device->name != name) continue;
    const std::scoped_lock lock(device->mutex);
    visit(*device);
    ++visited;
  }
  return visited;
}

}  // namespace

Counts operator-(Counts later, const Counts& earlier) {
  for (const auto member : counted) later.*member -= earlier.*member;
  return later;
}

Counts counts() {
  Counts now;
  for (const auto member : counted) now.*member = std::atomic_ref(totals.*member).load();
  return now;
}

std::string Live::to_string() const {
  std::string text;
  for (const auto& [number, kind] : {std::pair(contexts, "contexts"),
                                     {protection_domains, "protection domains"},
                                     {registrations, "registrations"},
                                     {completion_channels, "completion channels"},
                                     {completion_queues, "completion queues"},
                                     {shared_queues, "shared receive queues"},
                                     {queue_pairs, "queue pairs"},
                                     {event_channels, "event channels"},
                                     {ids, "ids"}}) {
    if (number > 0) text += (text.empty() ? "" : ", ") + std::to_string(number) + " " + kind;
  }
  return text;
}

Live live() {
  Live now;
  now.contexts = for_each_context({}, [&](const Device& device) { device.add_objects_to(now); });
  const Registry registry;
  now.event_channels = registry.objects.channels.size();
  now.ids = registry.objects.ids.size();
  return now;
}

std::vector<Registration> live_registrations(std::string_view device) {
  std::vector<Registration> found;
  for_each_context(device, [&](const Device& open) {
    for (const auto& [key, region] : open.regions) found.push_back(region.registration);
  });
  return found;
}

Altered::Altered(Machine machine) {
  const Registry registry;
  registry.controls.machine = std::move(machine);
  registry.controls.fork_init_called = false;
  registry.controls.earlier_registrations = counts().registrations;
}

Altered::~Altered() {
  const Registry registry;
  registry.controls.machine = {};
  for (const auto& [device, type] : registry.controls.disguised) device->transport_type = type;
  registry.controls.disguised.clear();
}

std::map<std::string, std::size_t> set_up_calls() { return Registry().objects.set_up_calls; }

FailingCall::FailingCall(CallFault fault) {
  const Registry registry;
  registry.controls.fault = std::move(fault);
  registry.controls.failures = 0;
}

FailingCall::~FailingCall() { Registry().controls.fault.reset(); }

std::size_t FailingCall::failures() const { return Registry().controls.failures; }

std::size_t fail_next_completion(std::string_view device, Work work, ibv_wc_status status) {
  return for_each_context(device, [&](Device& open) {
    open.completion_fault = {work, static_cast<int>(status)};
  });
}

std::size_t fail_next_post(std::string_view device, Work work, int error) {
  return for_each_context(device, [&](Device& open) { open.post_fault = {work, error}; });
}

std::size_t waiting_faults() {
  std::size_t waiting = 0;
  for_each_context({}, [&](const Device& open) {
    if (open.completion_fault) ++waiting;
    if (open.post_fault) ++waiting;
    waiting += open.events->injected();
  });
  return waiting;
}

}  // namespace headway::test::strict
