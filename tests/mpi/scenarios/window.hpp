// A window over every rank, however its memory is made and its epochs are marked.
#pragma once

#include "harness.hpp"

namespace headway::test {

enum class Memory {
  allocated,
  created,
  dynamic,
  hinted,  // Created, with the info keys under which MPICH uses the provider's atomics.
};

enum class Epoch { fence, post_and_start, lock, lock_all };

class Window {
 public:
  Window(Memory memory, int size);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  operator MPI_Win() const { return handle_; }

  // The displacement of a byte in a rank's memory.
  [[nodiscard]] MPI_Aint at(int target, int offset = 0) const;

  // These reach the start of this rank's own memory, between epochs.
  void store(std::span<const std::byte> bytes);
  [[nodiscard]] Bytes load(int size) const;

  // Every rank calls this. `accesses` may address only `target`, and are done on return.
  void during(Epoch epoch, int target, const std::function<void()>& accesses) const;

  void count_access(int target) const;
  void count_atomic(int target, int size) const;

 private:
  void post_and_start(int target, const std::function<void()>& accesses) const;

  Memory memory_;
  Bytes storage_;
  std::uint8_t* base_ = nullptr;
  std::vector<MPI_Aint> starts_;
  std::vector<bool> within_reach_;  // Whose memory the MPI may use without the provider.
  MPI_Win handle_ = MPI_WIN_NULL;
};

}  // namespace headway::test
