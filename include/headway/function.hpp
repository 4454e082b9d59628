/// @file
/// What Headway keeps a handler in.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace headway {

template <class Signature>
class Function;

/// Owns any callable, one that can only be moved included. A trivially copyable one of up to two
/// pointers needs no allocation. One thread may use it at a time.
template <class... Arguments>
class Function<void(Arguments...)> {
 public:
  /// Holds nothing.
  constexpr Function() noexcept = default;

  /// Takes `callable`. A null pointer or an empty `std::function` gives one that holds nothing.
  template <std::invocable<Arguments...> Callable>
    requires(!std::same_as<Callable, Function>)
  Function(Callable callable) {
    if constexpr (std::is_pointer_v<Callable> ||
                  std::same_as<Callable, std::function<void(Arguments...)>>) {
      if (callable == nullptr) return;
    }
    if constexpr (fits<Callable>) {
      new (storage_.data()) Callable(std::move(callable));
    } else {
      new (storage_.data()) Callable*(new Callable(std::move(callable)));
    }
    actions_ = &actions_for<Callable>;
  }

  /// Takes over what `other` holds.
  Function(Function&& other) noexcept
      : actions_(std::exchange(other.actions_, nullptr)), storage_(other.storage_) {}

  /// Destroys what this holds, and takes over what `other` does.
  Function& operator=(Function&& other) noexcept {
    Function previous(std::move(other));
    std::swap(actions_, previous.actions_);
    std::swap(storage_, previous.storage_);
    return *this;
  }

  /// Destroys what this holds.
  ~Function() {
    if (actions_ != nullptr && actions_->destroy != nullptr) actions_->destroy(storage_);
  }

  /// Whether it holds a callable.
  explicit operator bool() const noexcept { return actions_ != nullptr; }

  /// Calls what it holds, which must be something.
  void operator()(Arguments... arguments) {
    actions_->call(storage_, std::forward<Arguments>(arguments)...);
  }

 private:
  using Storage = std::array<std::byte, 2 * sizeof(std::byte*)>;

  struct Actions {
    void (*call)(Storage&, Arguments...);
    void (*destroy)(Storage&) noexcept;
  };

  // So a move only copies bytes, and runs none of the user's code.
  template <class Callable>
  static constexpr bool fits =
      std::is_trivially_copyable_v<Callable> && sizeof(Callable) <= sizeof(Storage) &&
      alignof(Callable) <= alignof(Actions);

  template <class Callable>
  static Callable* find(Storage& storage) noexcept {
    if constexpr (fits<Callable>) {
      return std::launder(reinterpret_cast<Callable*>(storage.data()));
    } else {
      return *std::launder(reinterpret_cast<Callable**>(storage.data()));
    }
  }
  template <class Callable>
  static void call(Storage& storage, Arguments... arguments) {
    static_cast<void>(std::invoke(*find<Callable>(storage), std::forward<Arguments>(arguments)...));
  }
  template <class Callable>
  static void destroy(Storage& storage) noexcept {
    if constexpr (!fits<Callable>) delete find<Callable>(storage);
  }
  template <class Callable>
  static constexpr Actions actions_for{&call<Callable>,
                                       fits<Callable> ? nullptr : &destroy<Callable>};

  const Actions* actions_ = nullptr;
  alignas(Actions) Storage storage_{};
};

}  // namespace headway
