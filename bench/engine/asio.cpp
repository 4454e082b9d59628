// The workloads on standalone Asio. bench/README.md says why it is used in this way.
#include <asio/basic_waitable_timer.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/basic_stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/version.hpp>

#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <new>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "engine/program.hpp"

namespace bench::engine {
namespace {

// An allocator for one thread, which keeps every single object that it is given back. Asio's own
// keeps two, and a turn of the loop frees hundreds.
template <class Value>
class Recycler {
 public:
  using value_type = Value;

  Recycler() = default;
  template <class Other>
  explicit Recycler(const Recycler<Other>& /*other*/) noexcept {}

  Value* allocate(std::size_t count) {
    if (count != 1 || spares == nullptr) return std::allocator<Value>().allocate(count);
    return reinterpret_cast<Value*>(std::exchange(spares, spares->next));
  }

  void deallocate(Value* value, std::size_t count) noexcept {
    static_assert(sizeof(Value) >= sizeof(Spare));
    if (count != 1) return std::allocator<Value>().deallocate(value, count);
    spares = new (value) Spare{spares};
  }

  friend bool operator==(Recycler, Recycler) = default;

 private:
  struct Spare {
    Spare* next;
  };

  static inline Spare* spares = nullptr;
};

class AsioLoop {
 public:
  explicit AsioLoop(Posts posts)
      : context_(posts == Posts::yes ? ASIO_CONCURRENCY_HINT_UNSAFE_IO
                                     : ASIO_CONCURRENCY_HINT_UNSAFE) {}
  AsioLoop(const AsioLoop&) = delete;
  AsioLoop& operator=(const AsioLoop&) = delete;
  ~AsioLoop() {
    for (Stream& stream : streams_) stream.release();
  }

  static Identity identity() {
    return {"Asio", std::to_string(ASIO_VERSION / 100'000) + '.' +
                        std::to_string(ASIO_VERSION / 100 % 1000) + '.' +
                        std::to_string(ASIO_VERSION % 100)};
  }

  void watch(int descriptor, auto handler) {
    await(streams_.emplace_back(context_.get_executor(), descriptor), handler);
  }

  void start(auto handler) {
    post(handler);
    thread_ = std::thread([this] {
      pin(loop_cpu);
      const auto guard = asio::make_work_guard(context_);
      context_.run();
    });
  }

  void post(auto handler) { asio::post(context_.get_executor(), handler); }
  void join() { thread_.join(); }

  void defer(auto handler) {
    post([this, handler] {
      check(undrained_ == 0, "the handler of a cancelled timer has not run");
      handler();
    });
  }

  void stop() { context_.stop(); }

  void make_timers(std::size_t count, TimerHandler handler) {
    on_timer_ = std::move(handler);
    timers_.reserve(count);
    while (timers_.size() < count) timers_.emplace_back(context_.get_executor());
  }

  void start_timer(std::size_t index, Delay delay) {
    timers_[index].expires_after(delay);
    timers_[index].async_wait(Expiry{this, index});
  }

  void cancel_timer(std::size_t index) { cancel_timer_if_pending(index); }

  bool cancel_timer_if_pending(std::size_t index) {
    const std::size_t cancelled = timers_[index].cancel();
    undrained_ += cancelled;
    return cancelled == 1;
  }

 private:
  using Executor = asio::io_context::executor_type;
  using Clock = std::chrono::steady_clock;
  using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;
  using Stream = asio::posix::basic_stream_descriptor<Executor>;

  struct Expiry {
    using allocator_type = Recycler<void*>;
    static allocator_type get_allocator() noexcept { return {}; }

    void operator()(const asio::error_code& error) const {
      if (error) {
        --loop->undrained_;
      } else {
        loop->on_timer_(index);
      }
    }

    AsioLoop* loop;
    std::size_t index;
  };

  static void await(Stream& stream, auto handler) {
    stream.async_wait(Stream::wait_read, [&stream, handler](const asio::error_code& error) {
      check(!error, "a wait for a descriptor failed");
      handler();
      await(stream, handler);
    });
  }

  asio::io_context context_;
  TimerHandler on_timer_;
  std::size_t undrained_ = 0;
  std::deque<Stream> streams_;
  std::vector<Timer> timers_;
  std::thread thread_;
};

}  // namespace
}  // namespace bench::engine

int main(int argc, char** argv) {
  return bench::engine::run_program<bench::engine::AsioLoop>(argc, argv);
}
