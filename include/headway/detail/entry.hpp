// What the inline parts of the public classes call. Not for use by programs.
//
// These take and return plain values, so that no Request has its address taken and the compiler can
// keep one in registers.
#pragma once

#include <headway/completion.hpp>
#include <headway/export.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace headway::detail {

struct Home;
class RequestAwaiter;

// The part of an operation that a Request reads without entering the worker.
struct Outcome {
  std::atomic<bool> done{false};  // Its release store publishes `completion`.
  Completion completion;
};

class HEADWAY_EXPORT Callback {
 public:
  Callback() = default;
  Callback(const Callback&) = delete;
  Callback& operator=(const Callback&) = delete;
  // Not inline, or the library could bind to a plugin's copy of the type, and so keep that loaded.
  virtual ~Callback();
  virtual void call(const Completion& completion) = 0;
};

template <class Function>
class CallbackOf final : public Callback {
 public:
  explicit CallbackOf(Function function) : function_(std::move(function)) {}
  void call(const Completion& completion) override { function_(completion); }

 private:
  Function function_;
};

// One atomic operation. Its code is the wire's too.
struct AtomicStep {
  static constexpr std::uint8_t compare_swap = 7;  // The others are the values of Atomic.
  static constexpr std::uint8_t operation_bits = 15;
  static constexpr std::uint8_t is_wide = 16;
  static constexpr std::uint8_t is_signed = 32;

  template <class Word>
  static constexpr AtomicStep of(std::uint8_t operation, Word operand, Word expected) noexcept {
    return {static_cast<std::uint8_t>(operation | (sizeof(Word) == 8 ? is_wide : 0) |
                                      (std::is_signed_v<Word> ? is_signed : 0)),
            static_cast<std::uint64_t>(operand), static_cast<std::uint64_t>(expected)};
  }
  // One that is not an Atomic gets a code that is refused.
  template <class Word>
  static constexpr AtomicStep of(Atomic operation, Word operand) noexcept {
    return of(operation <= Atomic::swap ? static_cast<std::uint8_t>(operation) : operation_bits,
              operand, Word{});
  }
  [[nodiscard]] constexpr std::size_t size() const noexcept {
    return (code & is_wide) != 0 ? 8 : 4;
  }

  std::uint8_t code = 0;
  std::uint64_t operand = 0;
  std::uint64_t expected = 0;
};

// A send returns null if it succeeded on the spot.
HEADWAY_EXPORT Outcome* send(Peer peer, std::span<const std::byte> bytes, Tag tag) noexcept;
HEADWAY_EXPORT Outcome* send(Peer peer, std::span<const std::byte> bytes, Tag tag,
                             const SendOptions& options) noexcept;
HEADWAY_EXPORT Outcome* receive(Peer peer, std::span<std::byte> bytes, Tag tag,
                                TagMask mask) noexcept;
HEADWAY_EXPORT Outcome* receive(Home* home, std::span<std::byte> bytes, Tag tag,
                                TagMask mask) noexcept;
HEADWAY_EXPORT Outcome* receive(Peer peer, std::span<std::byte> bytes, Tag tag,
                                const ReceiveOptions& options) noexcept;
HEADWAY_EXPORT Outcome* receive(Home* home, std::span<std::byte> bytes, Tag tag,
                                const ReceiveOptions& options) noexcept;
HEADWAY_EXPORT bool try_send(Peer peer, std::span<const std::byte> bytes, Tag tag,
                             const SendOptions& options) noexcept;
// These five return null as a send does.
HEADWAY_EXPORT Outcome* send_active(Peer peer, HandlerId id, const SendBuffer& header,
                                    std::span<const std::byte> payload) noexcept;
HEADWAY_EXPORT Outcome* put(Peer peer, std::span<const std::byte> bytes, const RemoteRegion& region,
                            std::uint64_t offset) noexcept;
HEADWAY_EXPORT Outcome* get(Peer peer, std::span<std::byte> bytes, const RemoteRegion& region,
                            std::uint64_t offset) noexcept;
HEADWAY_EXPORT Outcome* atomic(Peer peer, const AtomicStep& step, std::byte* previous,
                               const RemoteRegion& region, std::uint64_t offset) noexcept;
HEADWAY_EXPORT Outcome* put(Peer peer, std::span<const std::byte> bytes, const RemoteRegion& region,
                            std::uint64_t offset, const PutOptions& options) noexcept;
// Gives back `outcome`.
HEADWAY_EXPORT Outcome* expire_at(Outcome* outcome, Deadline deadline) noexcept;

HEADWAY_EXPORT bool test(Outcome* outcome) noexcept;
// Returns `outcome` once it is done, null at the deadline, or another outcome that says why this
// thread may not wait.
HEADWAY_EXPORT const Outcome* wait(Outcome* outcome, Deadline deadline) noexcept;
HEADWAY_EXPORT void cancel(Outcome* outcome) noexcept;
HEADWAY_EXPORT void release(Outcome* outcome) noexcept;
// Gives up `outcome`, or if that is null, reports `sent`. The callback may be null.
HEADWAY_EXPORT void then(Outcome* outcome, const Completion& sent,
                         std::unique_ptr<Callback> callback);
[[noreturn]] HEADWAY_EXPORT void raise(const Completion& completion);

}  // namespace headway::detail
