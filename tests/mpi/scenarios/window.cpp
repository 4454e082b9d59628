#include "window.hpp"

#include <cstring>

namespace headway::test {
namespace {

// A rank's own memory; and under Open MPI, the allocated windows of its host, which it maps.
std::vector<bool> within_reach([[maybe_unused]] Memory memory) {
  std::vector<bool> reached(static_cast<std::size_t>(ranks()));
  reached[static_cast<std::size_t>(rank())] = true;
#ifdef OPEN_MPI
  if (memory != Memory::allocated) return reached;
  MPI_Comm handle = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &handle);
  const Communicator host(handle);
  const int me = rank();
  std::vector<int> housemates(static_cast<std::size_t>(ranks(host)));
  MPI_Allgather(&me, 1, MPI_INT, housemates.data(), 1, MPI_INT, host);
  for (const int peer : housemates) reached[static_cast<std::size_t>(peer)] = true;
#endif
  return reached;
}

}  // namespace

Window::Window(Memory memory, int size)
    : memory_(memory),
      storage_(blank(memory == Memory::allocated ? 0 : size)),
      base_(storage_.data()),
      starts_(static_cast<std::size_t>(ranks())),
      within_reach_(within_reach(memory)) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  if (memory == Memory::hinted) {
    MPI_Info_set(info, "disable_shm_accumulate", "true");
    MPI_Info_set(info, "accumulate_ops", "same_op");
    MPI_Info_set(info, "accumulate_ordering", "none");
  }
  if (memory == Memory::allocated) {
    MPI_Win_allocate(size, 1, info, MPI_COMM_WORLD, &base_, &handle_);
  } else if (memory == Memory::dynamic) {
    MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &handle_);
    MPI_Win_attach(handle_, base_, size);
    MPI_Aint start = 0;
    MPI_Get_address(base_, &start);
    MPI_Allgather(&start, 1, MPI_AINT, starts_.data(), 1, MPI_AINT, MPI_COMM_WORLD);
  } else {
    MPI_Win_create(base_, size, 1, info, MPI_COMM_WORLD, &handle_);
  }
  MPI_Info_free(&info);
}

Window::~Window() {
  barrier();
  if (memory_ == Memory::dynamic) MPI_Win_detach(handle_, base_);
  MPI_Win_free(&handle_);
}

MPI_Aint Window::at(int target, int offset) const {
  return starts_[static_cast<std::size_t>(target)] + offset;
}

void Window::store(std::span<const std::byte> bytes) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank(), 0, handle_);
  std::memcpy(base_, bytes.data(), bytes.size());
  MPI_Win_unlock(rank(), handle_);
}

Bytes Window::load(int size) const {
  MPI_Win_lock(MPI_LOCK_SHARED, rank(), 0, handle_);
  Bytes bytes(base_, base_ + size);
  MPI_Win_unlock(rank(), handle_);
  return bytes;
}

void Window::during(Epoch epoch, int target, const std::function<void()>& accesses) const {
  barrier();
  switch (epoch) {
    case Epoch::fence:
      MPI_Win_fence(MPI_MODE_NOPRECEDE, handle_);
      accesses();
      MPI_Win_fence(MPI_MODE_NOSUCCEED, handle_);
      break;
    case Epoch::post_and_start: post_and_start(target, accesses); break;
    case Epoch::lock:
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, handle_);
      accesses();
      MPI_Win_unlock(target, handle_);
      break;
    case Epoch::lock_all:
      MPI_Win_lock_all(0, handle_);
      accesses();
      MPI_Win_unlock_all(handle_);
      break;
  }
  barrier();
}

void Window::count_access(int target) const {
#ifdef MPICH
  if (memory_ == Memory::dynamic) {
    count_exchanged(1, 0, target);  // It goes as a message.
    return;
  }
#endif
  if (!within_reach_[static_cast<std::size_t>(target)]) ++tally().accesses;
}

void Window::count_atomic(int target, [[maybe_unused]] int size) const {
#ifdef MPICH
  if (memory_ != Memory::hinted) {
    count_exchanged(size, 0, target);  // It goes as a message.
    return;
  }
#endif
  count_access(target);
}

void Window::post_and_start(int target, const std::function<void()>& accesses) const {
  std::vector<int> targets(starts_.size());
  MPI_Allgather(&target, 1, MPI_INT, targets.data(), 1, MPI_INT, MPI_COMM_WORLD);
  std::vector<int> origins;
  for (int peer = 0; peer < ranks(); ++peer) {
    if (targets[static_cast<std::size_t>(peer)] == rank()) origins.push_back(peer);
  }

  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group visitors = MPI_GROUP_NULL;
  MPI_Group host = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &target, &host);
  if (!origins.empty()) {
    MPI_Group_incl(world, static_cast<int>(origins.size()), origins.data(), &visitors);
    MPI_Win_post(visitors, 0, handle_);
  }
  MPI_Win_start(host, 0, handle_);
  accesses();
  MPI_Win_complete(handle_);
  if (!origins.empty()) {
    MPI_Win_wait(handle_);
    MPI_Group_free(&visitors);
  }
  MPI_Group_free(&host);
  MPI_Group_free(&world);
}

}  // namespace headway::test
