/// @file
/// The guard that keeps handlers from running.
#pragma once

#include <utility>

namespace headway {

namespace detail {
struct EngineAccess;

// Never freed, so a guard may outlive what it held.
class Holdable {
 public:
  virtual void let_go() noexcept = 0;

 protected:
  ~Holdable() = default;
};
}  // namespace detail

/// Holds a context, or a worker's callbacks, until it is destroyed. It belongs to the thread that
/// took it.
class [[nodiscard]] Hold {
 public:
  /// Holds nothing.
  constexpr Hold() noexcept = default;

  /// Takes over what `other` holds.
  Hold(Hold&& other) noexcept : held_(std::exchange(other.held_, nullptr)) {}

  /// Releases what this holds, and takes over what `other` does.
  Hold& operator=(Hold&& other) noexcept {
    Hold previous(std::move(other));
    std::swap(held_, previous.held_);
    return *this;
  }

  /// As `release`.
  ~Hold() { release(); }

  /// Lets go now. If this was the thread's outermost hold, what was missed meanwhile runs here,
  /// unless another thread gets in first: then it runs when that lets go.
  void release() noexcept {
    if (held_ != nullptr) std::exchange(held_, nullptr)->let_go();
  }

  /// Whether it holds something.
  explicit operator bool() const noexcept { return held_ != nullptr; }

 private:
  friend struct detail::EngineAccess;

  explicit Hold(detail::Holdable* held) noexcept : held_(held) {}

  detail::Holdable* held_ = nullptr;
};

}  // namespace headway
