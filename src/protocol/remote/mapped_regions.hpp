#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>

#include "memory/arena.hpp"
#include "os/thread.hpp"
#include "protocol/remote/wire.hpp"

namespace headway::protocol {

// Which of one peer's regions this process has mapped, and which it cannot.
class MappedRegions {
 public:
  // Null unless it is mapped and open. Valid until the next change.
  [[nodiscard]] const memory::Window* find(RegionKey name) const noexcept {
    const auto found = mapped_.find(name);
    return found != mapped_.end() && found->second.window.is_open() ? &found->second.window
                                                                    : nullptr;
  }
  [[nodiscard]] bool cannot_map(RegionKey name) const noexcept {
    const auto found = unmappable_.find(name);
    return found != unmappable_.end() && os::coarse_now() < found->second;
  }
  [[nodiscard]] std::size_t size() const noexcept { return mapped_.size(); }

  // If mapping fails, frames serve as well. These two throw bad_alloc.
  void add(RegionKey name, const os::Handle& memory, const wire::Mapping& grant) {
    mapped_.erase(name);
    try {
      memory::SharedPages pages(memory::SharedPages::Role::peer, memory, grant.place, grant.size);
      const memory::Window window{pages.bytes().data(),
                                  {grant.size, static_cast<Rights>(grant.rights) & Rights::all},
                                  &pages.generation()};
      mapped_.emplace(name, Mapped{std::move(pages), window});
    } catch (const std::exception&) {
      add_unmappable(name);
    }
  }
  void add_unmappable(RegionKey name) {
    // Nobody says when these go, and forgetting one only costs asking again.
    if (unmappable_.size() == most_unmappable) unmappable_.clear();
    unmappable_[name] = os::coarse_now() + time_to_ask_again;
  }
  void drop_if_closed(RegionKey name) noexcept {
    if (find(name) == nullptr) mapped_.erase(name);
  }
  void clear() noexcept {
    mapped_.clear();
    unmappable_.clear();
  }

 private:
  static constexpr std::size_t most_unmappable = 4096;
  // The owner may only have been short of memory, or have another region with the key by then.
  static constexpr base::Duration time_to_ask_again = std::chrono::seconds(5);

  struct Mapped {
    memory::SharedPages pages;
    memory::Window window;
  };

  std::unordered_map<RegionKey, Mapped> mapped_;
  std::unordered_map<RegionKey, base::Time> unmappable_;  // Until when.
};

}  // namespace headway::protocol
