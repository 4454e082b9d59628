/// @file
/// The address that launchers exchange.
#pragma once

#include <headway/export.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace headway {

/// How to reach one worker, and the secret that it admits: whoever holds this value can connect,
/// so pass it as you would a password. Opaque, trivially copyable, usable from any thread.
class HEADWAY_EXPORT Address {
 public:
  /// The size of every address, in bytes.
  static constexpr std::size_t size = 64;

  /// An empty address. Connecting to it fails with `Errc::bad_address`.
  constexpr Address() noexcept = default;

  /// Copies what `bytes()` gave. Throws `Error` if it is truncated or damaged.
  [[nodiscard]] static Address from_bytes(std::span<const std::byte> bytes);

  /// Reads what `to_string()` gave, in either case and with any white space around it. Throws
  /// `Error` if it is truncated or damaged.
  [[nodiscard]] static Address from_string(std::string_view text);

  /// The address as bytes, which live as long as this object.
  [[nodiscard]] constexpr std::span<const std::byte, size> bytes() const noexcept { return bytes_; }

  /// The address as 128 hexadecimal digits, secret included.
  [[nodiscard]] std::string to_string() const;

  /// A copy that also carries `extension`, a number for the program's own use, such as a `Route`'s.
  /// It leads to the same peer, but may have room for one network address fewer. Throws `Error` if
  /// this is empty.
  [[nodiscard]] Address with_extension(std::uint32_t extension) const;

  /// The number that `with_extension` gave it, or else zero.
  [[nodiscard]] std::uint32_t extension() const noexcept;

  /// Addresses are equal if they name the same worker in the same way.
  friend bool operator==(const Address&, const Address&) = default;

 private:
  std::array<std::byte, size> bytes_{};
};

}  // namespace headway
