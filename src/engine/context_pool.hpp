#pragma once

#include <map>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "engine/context.hpp"
#include "os/process.hpp"

namespace headway::engine {

// Keeps the objects that contain a context between uses, since those are never freed. `Owner` is
// made from an engine and a lock, and has `context`. Any thread may use this.
template <class Owner>
class ContextPool {
 public:
  // Throws bad_alloc.
  static Owner& take(Engine& engine, Lock lock) {
    auto& pool = os::per_process<ContextPool>();
    const std::scoped_lock guard(pool.mutex_);
    Shelf& shelf = pool.shelves_[{&engine, lock}];
    // One may still be held, by the handler that gave it up or by mistake.
    for (auto free = shelf.free.rbegin(); free != shelf.free.rend(); ++free) {
      if ((*free)->context.held()) continue;
      Owner& owner = *std::exchange(*free, shelf.free.back());
      shelf.free.pop_back();
      return owner;
    }
    // So that giving back cannot fail.
    if (shelf.free.capacity() <= shelf.made) shelf.free.reserve(2 * shelf.made + 1);
    Owner& fresh = *new Owner(engine, lock);
    ++shelf.made;
    return fresh;
  }

  static void give_back(Owner& owner, Lock lock) noexcept {
    auto& pool = os::per_process<ContextPool>();
    const std::scoped_lock guard(pool.mutex_);
    pool.shelves_.find({&owner.context.engine(), lock})->second.free.push_back(&owner);
  }

 private:
  struct Shelf {
    std::vector<Owner*> free;
    std::size_t made = 0;
  };

  std::mutex mutex_;
  std::map<std::pair<const Engine*, Lock>, Shelf> shelves_;
};

}  // namespace headway::engine
