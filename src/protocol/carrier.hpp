#pragma once

#include <headway/statistics.hpp>

#include <memory>

#include "base/fifo.hpp"
#include "protocol/operation.hpp"
#include "protocol/shared.hpp"
#include "transport/link.hpp"

namespace headway::protocol {

// Has the adapter move one session's large sends, puts and gets, where the link allows that. It
// decides how each piece of the caller's memory gets to the adapter: by its region's pin, by one of
// its own, or as a copy. No pin of ordinary memory outlives its piece, so none can be stale.
class Carrier {
 public:
  enum class Step : std::uint8_t {
    posted,
    waits,   // Until the session's next `on_room`.
    unable,  // Nothing is under way, and the operation must go by frames.
  };
  // How far an operation has been posted. Its own payload stays as it was, to start again from.
  struct Progress {
    Payload own;
    std::size_t left = 0;
    bool copies = false;  // Pinning has failed.
  };

  explicit Carrier(const Shared& shared) noexcept
      : buffers_(shared.buffers), regions_(shared.regions) {}

  void open(transport::Link& link) noexcept { direct_ = link.direct(); }
  // Once the link is shut.
  void end() noexcept;

  // Whether the adapter moves this better than frames would.
  [[nodiscard]] bool suits(const Operation& operation) const noexcept {
    return direct_ != nullptr && is_coarse_enough(operation);
  }
  // Lets the peer write a large receive's buffer. Null if it had better come by frames.
  [[nodiscard]] std::unique_ptr<memory::Pin> expose(base::MutableBytes buffer) noexcept;

  // Posts the next piece, of at most `most` bytes, and moves `progress` on. `submit` must follow.
  Step post(Operation& operation, Progress& progress, memory::Place theirs,
            std::size_t most) noexcept;
  void submit() noexcept { direct_->submit(); }
  // On return its memory is free. The pieces of other operations may be dropped with it.
  void disown(const Operation& operation) noexcept;

  // For the oldest piece, which has finished. Gives its operation if that is now whole.
  [[nodiscard]] Operation* take_piece() noexcept;
  void drop_pieces() noexcept;

  // Whether a put or get, perhaps a cancelled one, may yet take effect.
  [[nodiscard]] bool has_accesses() const noexcept { return access_pieces_ > 0; }
  void describe(PeerStatistics& statistics) const noexcept {
    statistics.zero_copy_bytes = zero_copy_bytes_;
  }

 private:
  struct Piece {
    Operation* operation = nullptr;  // Null once it is disowned.
    base::MutableBytes own{};
    std::unique_ptr<memory::Pin> pin{};
    memory::Buffer copy{};
    std::size_t weight = 0;
    bool lent = false;  // The adapter uses `own` itself.
    bool is_access = false;
    bool last = false;
  };

  [[nodiscard]] bool is_coarse_enough(const Operation& operation) const noexcept;
  bool try_lend(Piece& piece, Progress& progress, transport::Direct::Access& access);
  bool try_copy(Piece& piece, transport::Direct::Access& access);

  transport::Direct* direct_ = nullptr;
  base::Fifo<Piece> pieces_;
  std::size_t access_pieces_ = 0;
  std::size_t weight_ = 0;
  std::uint64_t zero_copy_bytes_ = 0;
  memory::BufferPool& buffers_;
  memory::RegionTable& regions_;
};

}  // namespace headway::protocol
