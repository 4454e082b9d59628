// Registering, allocating and deregistering.
#include <headway/worker.hpp>

#include <memory>

#include "worker/api/start.hpp"

namespace headway {

struct detail::RegionState {
  Home& home;
  memory::Region region;  // While it is open, the home has the worker that it was made in.
};

namespace {

using worker::Visit;

Region open(worker::Core& core, detail::Home& home, memory::Region made,
            const RegionOptions& options) {
  auto state = std::make_unique<detail::RegionState>(detail::RegionState{home, std::move(made)});
  const memory::Region& region = state->region;
  core.regions().insert(state->region, options.key);
  const memory::SharedPages* const pages = region.pages();
  return detail::Access::region(state.release(), detail::Access::description(region),
                                pages != nullptr ? pages->bytes() : base::MutableBytes{});
}

}  // namespace

Region Worker::register_buffer(ReceiveBuffer buffer, const RegionOptions& options) {
  return register_buffers(std::span(&buffer, 1), options);
}

Region Worker::register_buffers(std::span<const ReceiveBuffer> buffers,
                                const RegionOptions& options) {
  std::vector<base::MutableBytes> list;
  list.reserve(buffers.size());
  for (const ReceiveBuffer buffer : buffers) {
    if (buffer.bytes().data() == nullptr && !buffer.bytes().empty()) {
      throw base::failure(Errc::bad_argument, "cannot register {} bytes at a null address",
                          buffer.bytes().size());
    }
    list.push_back(buffer.bytes());
  }
  memory::Region region(std::move(list), options.rights);
  const Visit visit(home_);
  worker::Core& core = visit.open_core();
  return open(core, *home_, std::move(region), options);
}

Region Worker::register_read_only(SendBuffer buffer, const RegionOptions& options) {
  RegionOptions restricted = options;
  restricted.rights = options.rights & Rights::read;
  return register_buffer(worker::writable(buffer), restricted);
}

Region Worker::allocate(std::size_t size, const RegionOptions& options) {
  const Visit visit(home_);
  worker::Core& core = visit.open_core();
  return open(core, *home_, {core.regions().arena().allocate(size), options.rights}, options);
}

void detail::deregister(RegionState* state) noexcept {
  {
    const engine::Hold hold(state->home.context);
    if (!hold) return;
    if (state->region.is_open()) state->home.core->deregister(state->region);
  }
  delete state;  // Freeing many pages takes a while, and needs no context.
}

}  // namespace headway
