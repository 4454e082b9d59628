/// @file
/// Memory that peers may read, write and change atomically, with no call on this side.
#pragma once

#include <headway/export.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

namespace headway {

namespace detail {
struct Access;
struct RegionState;
HEADWAY_EXPORT void deregister(RegionState* state) noexcept;
}  // namespace detail

/// What names a region among those of its worker. Any peer that has it may use the region.
using RegionKey = std::uint64_t;

/// What peers may do to a region. Combine them with `|`, and test with `has`.
enum class Rights : std::uint8_t {
  none = 0,    ///< Nothing.
  read = 1,    ///< Get.
  write = 2,   ///< Put.
  atomic = 4,  ///< Every atomic operation, fetching or not.
  all = 7,     ///< All three.
};

/// What is in either set.
constexpr Rights operator|(Rights left, Rights right) noexcept {
  return static_cast<Rights>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}

/// What is in both sets.
constexpr Rights operator&(Rights left, Rights right) noexcept {
  return static_cast<Rights>(static_cast<unsigned>(left) & static_cast<unsigned>(right));
}

/// Whether `rights` has all of `wanted`.
constexpr bool has(Rights rights, Rights wanted) noexcept { return (rights & wanted) == wanted; }

/// Options of a registration or an allocation.
struct RegionOptions {
  /// What peers may do.
  Rights rights = Rights::all;
  /// A key of the caller's choice, which no other region of the worker may have. By default it is
  /// random, so that only those who are told can use the region.
  std::optional<RegionKey> key{};
};

/// A region's description: all that a peer needs to use it. It is 32 bytes that mean the same on
/// every host, so send it as it is, as in `peer.send(std::span(&description, 1), tag)`.
class RemoteRegion {
 public:
  /// No region. Accesses complete with `Errc::bad_key`.
  constexpr RemoteRegion() noexcept = default;

  /// Whichever region has `key` at the time of each access. Only its owner knows its size and
  /// rights, so this claims the most of both.
  explicit constexpr RemoteRegion(RegionKey key) noexcept
      : handle_(key),
        key_(key),
        size_(~std::uint64_t{0}),
        rights_(Rights::all),
        traits_(named | may_be_mapped) {}

  /// The region's key.
  [[nodiscard]] constexpr RegionKey key() const noexcept { return key_; }
  /// Its size in bytes. Offsets count from zero.
  [[nodiscard]] constexpr std::uint64_t size() const noexcept { return size_; }
  /// What peers may do.
  [[nodiscard]] constexpr Rights rights() const noexcept { return rights_; }

  /// Whether it ever named a region.
  explicit constexpr operator bool() const noexcept { return (traits_ & named) != 0; }

  /// Descriptions are equal if they are copies of one.
  friend constexpr bool operator==(const RemoteRegion&, const RemoteRegion&) noexcept = default;

 private:
  friend struct detail::Access;

  static constexpr std::uint8_t named = 1;
  static constexpr std::uint8_t may_be_mapped = 2;
  static constexpr std::uint8_t one_buffer = 4;

  RegionKey handle_ = 0;  // What accesses present. Unlike a chosen key, it is never used again.
  RegionKey key_ = 0;
  std::uint64_t size_ = 0;
  Rights rights_ = Rights::none;
  std::uint8_t traits_ = 0;
  std::uint8_t skew_ = 0;  // The address of its one buffer, modulo 8.
  std::uint8_t unused_byte_ = 0;
  std::uint32_t unused_long_ = 0;
};

/// Keeps memory open to peers. Any thread or callback may use it; no member blocks, and only
/// moving and deregistering need it to themselves. It may outlive its worker, which closes it to
/// peers but leaves allocated memory in place.
class [[nodiscard]] Region {
 public:
  /// No region.
  constexpr Region() noexcept = default;

  /// Takes over `other`'s region, and leaves it empty. The memory does not move.
  Region(Region&& other) noexcept { swap(other); }

  /// Deregisters the present region, then takes over `other`'s.
  Region& operator=(Region&& other) noexcept {
    Region previous(std::move(other));
    swap(previous);
    return *this;
  }

  /// As `deregister`.
  ~Region() {
    if (state_ != nullptr) detail::deregister(state_);
  }

  /// Empties this, and frees the memory if it was allocated. On return no peer reads or writes the
  /// caller's memory. Accesses that were under way, and later ones, get `Errc::bad_key`. This never
  /// waits for a peer.
  void deregister() noexcept { *this = {}; }

  /// Whether this holds a region.
  explicit operator bool() const noexcept { return state_ != nullptr; }

  /// What to give to peers.
  [[nodiscard]] RemoteRegion description() const noexcept { return description_; }
  /// The key, whoever chose it.
  [[nodiscard]] RegionKey key() const noexcept { return description_.key(); }
  /// The size in bytes, of all its buffers together.
  [[nodiscard]] std::size_t size() const noexcept { return description_.size(); }

  /// The memory that `Worker::allocate` made. Empty for the caller's own.
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return allocated_; }

  /// The same, as the whole values that fit.
  template <class Value>
    requires std::is_trivially_copyable_v<Value>
  [[nodiscard]] std::span<Value> as() const noexcept {
    return {reinterpret_cast<Value*>(allocated_.data()), allocated_.size() / sizeof(Value)};
  }

 private:
  friend struct detail::Access;

  void swap(Region& other) noexcept {
    std::swap(state_, other.state_);
    std::swap(description_, other.description_);
    std::swap(allocated_, other.allocated_);
  }

  detail::RegionState* state_ = nullptr;
  RemoteRegion description_;
  std::span<std::byte> allocated_;
};

}  // namespace headway
