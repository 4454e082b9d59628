// Where libfabric's C meets our C++: tables of functions, the life of objects, errors and the log.
#pragma once

#include <headway/options.hpp>

#include <fmt/format.h>
#include <rdma/fabric.h>
#include <rdma/providers/fi_log.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>

namespace headway::libfabric {

// Defined with the entry point.
fi_provider& provider() noexcept;

void log(fi_log_level level, const char* text) noexcept;

// Why a call fails: a positive FI_E code, and a sentence for the log.
class Refusal : public std::runtime_error {
 public:
  Refusal(int its_code, const std::string& text) : std::runtime_error(text), code(its_code) {}

  int code;
};

template <class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(int code, fmt::format_string<Values...> format,
                                                   Values... values) {
  throw Refusal(code, fmt::vformat(format, fmt::make_format_args(values...)));
}

inline void allow_flags(std::uint64_t flags, std::uint64_t allowed) {
  if ((flags & ~allowed) != 0) [[unlikely]] {
    refuse(FI_EBADFLAGS, "this call does not support the flags {:#x}", flags & ~allowed);
  }
}

template <class Value>
Value& required(Value* argument) {
  if (argument == nullptr) [[unlikely]] {
    refuse(FI_EINVAL, "an argument that is needed is null");
  }
  return *argument;
}

// The positive FI_E code for a failure.
int code_of(std::error_code error) noexcept;
// In a handler: logs the exception, and gives its negative code.
int current_code() noexcept;

// libfabric's timeouts are in milliseconds, and negative for none.
inline Deadline deadline_in(int milliseconds) noexcept {
  return milliseconds < 0 ? Deadline{} : Deadline(std::chrono::milliseconds(milliseconds));
}

// Copies as much as fits, with its terminator, and returns the bytes written.
std::size_t copy_text(std::string_view text, std::span<char> into) noexcept;

// What the public handle of an `Object` belongs to. Each handle starts with its `fid`.
template <class Object, class Handle>
Object& object_of(Handle* handle) noexcept {
  if constexpr (std::is_same_v<std::remove_const_t<Handle>, fid>) {
    return object_of<Object>(reinterpret_cast<typename Object::Handle*>(const_cast<fid*>(handle)));
  } else {
    return static_cast<Object&>(*handle);
  }
}

template <class Member, class Object>
Object* owner_of(Member Object::*);

// These two fill a slot of any table: the slot's type gives the rest of their parameters. The first
// calls a member of the handle's object, or a function that takes the handle.
template <auto target, class Result, class Handle, class... Arguments>
Result slot(Handle* handle, Arguments... arguments) noexcept {
  try {
    if constexpr (std::is_member_function_pointer_v<decltype(target)>) {
      using Object = std::remove_pointer_t<decltype(owner_of(target))>;
      return static_cast<Result>((object_of<Object>(handle).*target)(arguments...));
    } else {
      return static_cast<Result>(target(handle, arguments...));
    }
  } catch (...) {
    [[maybe_unused]] const int code = current_code();
    if constexpr (std::is_signed_v<Result>) {
      return code;
    } else {
      return {};
    }
  }
}
template <class Result, class... Arguments>
Result unsupported(Arguments... /*arguments*/) noexcept {
  return -FI_ENOSYS;
}

// An object that the program opens and closes, seen through a `PublicHandle`.
template <class PublicHandle>
class Object : public PublicHandle {
 public:
  using Handle = PublicHandle;

  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  // An object hides those of these that it supports.
  int bind(struct fid* /*other*/, std::uint64_t /*flags*/) { return -FI_ENOSYS; }
  int control(int /*command*/, void* /*argument*/) { return -FI_ENOSYS; }
  [[nodiscard]] std::string describe() const { return {}; }

  // In a forked child, whose copy must be left alone: its locks may be held, or refuse.
  [[nodiscard]] bool inherited() const noexcept { return process_ != getpid(); }

  std::atomic<std::size_t> users{0};  // Counted by `Use`.

 protected:
  template <class Derived>
  Object(std::type_identity<Derived> /*kind*/, std::size_t fid_class, void* context) noexcept
      : Handle{} {
    static constinit fi_ops table{.size = sizeof(fi_ops),
                                  .close = slot<close<Derived>>,
                                  .bind = slot<bind_to<Derived>>,
                                  .control = slot<control_of<Derived>>,
                                  .ops_open = unsupported,
                                  .tostr = slot<text_of<Derived>>,
                                  .ops_set = unsupported};
    this->fid = {fid_class, context, &table};
  }
  ~Object() = default;

 private:
  template <class Derived>
  static int close(struct fid* handle) {
    auto& object = object_of<Derived>(handle);
    if (object.inherited()) return 0;
    if (const std::size_t count = object.users; count > 0) {
      refuse(FI_EBUSY, "cannot close an object that {} others still use", count);
    }
    delete &object;
    return 0;
  }
  template <class Derived>
  static int bind_to(struct fid* handle, struct fid* other, std::uint64_t flags) {
    return object_of<Derived>(handle).bind(&required(other), flags);
  }
  template <class Derived>
  static int control_of(struct fid* handle, int command, void* argument) {
    return object_of<Derived>(handle).control(command, argument);
  }
  template <class Derived>
  static int text_of(const struct fid* handle, char* buffer, std::size_t size) {
    copy_text(object_of<Derived>(handle).describe(), {buffer, size});
    return 0;
  }

  pid_t process_ = getpid();
};

// Makes an object, and gives the program its handle.
template <class Made, class... Arguments>
int open_object(typename Made::Handle** result, Arguments&&... arguments) {
  typename Made::Handle*& handle = required(result);
  handle = new Made(std::forward<Arguments>(arguments)...);
  return 0;
}

// Keeps an object from being closed.
template <class Used>
class Use {
 public:
  Use() = default;
  explicit Use(Used& used) noexcept : used_(&used) { ++used.users; }

  explicit operator bool() const noexcept { return used_ != nullptr; }
  [[nodiscard]] Used* get() const noexcept { return used_.get(); }
  Used* operator->() const noexcept { return get(); }
  Used& operator*() const noexcept { return *used_; }

 private:
  struct Release {
    void operator()(Used* used) const noexcept { --used->users; }
  };

  std::unique_ptr<Used, Release> used_;
};

// The object behind `handle`, which must be of `fid_class` and one of ours.
template <class Wanted>
Wanted& bound_object(fid* handle, std::size_t fid_class) {
  if (required(handle).fclass != fid_class ||
      handle->ops->ops_open != static_cast<decltype(fi_ops::ops_open)>(unsupported)) {
    refuse(FI_EINVAL, "the object is of the wrong class ({}), or another provider's",
           handle->fclass);
  }
  return object_of<Wanted>(handle);
}

}  // namespace headway::libfabric
