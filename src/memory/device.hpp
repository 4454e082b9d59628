#pragma once

#include <headway/region.hpp>

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "base/bytes.hpp"

namespace headway::memory {

// What a device holds for some memory, until this is destroyed.
class Pin {
 public:
  Pin() = default;
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  virtual ~Pin() = default;
};

// An adapter that must be told of memory before it can use it. It outlives the worker's pools and
// table of regions.
class Device {
 public:
  // Throws Error.
  [[nodiscard]] virtual std::unique_ptr<Pin> pin(std::span<const base::MutableBytes> memory,
                                                 Rights remote_rights) = 0;

 protected:
  ~Device() = default;
};

// The pins of one region or chunk. Each is made when its device first needs it, so memory covers
// devices that the worker opens later, and costs nothing on those that never touch it.
class Pins {
 public:
  // Throws Error.
  Pin& on(Device& device, std::span<const base::MutableBytes> memory, Rights remote_rights) {
    const auto found = std::ranges::find(entries_, &device, &Entry::device);
    if (found != entries_.end()) return *found->pin;
    return *entries_.emplace_back(Entry{&device, device.pin(memory, remote_rights)}).pin;
  }
  void clear() noexcept { entries_.clear(); }

 private:
  struct Entry {
    Device* device;
    std::unique_ptr<Pin> pin;
  };

  std::vector<Entry> entries_;
};

}  // namespace headway::memory
