// The workloads on libuv. bench/README.md says why it is used in this way.
#include <uv.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "engine/program.hpp"

namespace bench::engine {
namespace {

void succeed(int status) {
  if (status < 0) check(false, uv_strerror(status));
}

class UvLoop {
 public:
  explicit UvLoop(Posts /*posts*/) {
    succeed(uv_loop_init(&loop_));
    loop_.data = this;
    succeed(uv_async_init(&loop_, &doorbell_, [](uv_async_t* bell) { owner(bell).run_posted(); }));
    succeed(uv_idle_init(&loop_, &idle_));
  }
  UvLoop(const UvLoop&) = delete;
  UvLoop& operator=(const UvLoop&) = delete;
  ~UvLoop() {
    uv_walk(
        &loop_, [](uv_handle_t* handle, void*) { uv_close(handle, nullptr); }, nullptr);
    uv_run(&loop_, UV_RUN_DEFAULT);
    succeed(uv_loop_close(&loop_));
  }

  static Identity identity() { return {"libuv", uv_version_string()}; }

  void watch(int descriptor, auto handler) {
    Watch& added = watches_.emplace_back(Watch{.handler = handler});
    succeed(uv_poll_init(&loop_, &added.poll, descriptor));
    added.poll.data = &added;
    succeed(uv_poll_start(&added.poll, UV_READABLE, [](uv_poll_t* poll, int, int) {
      static_cast<Watch*>(poll->data)->handler();
    }));
  }

  void start(auto handler) {
    defer(handler);
    thread_ = std::thread([this] {
      pin(loop_cpu);
      uv_run(&loop_, UV_RUN_DEFAULT);
    });
  }

  void post(auto handler) {
    std::unique_lock lock(inbox_.mutex);
    const bool first = inbox_.commands.empty();
    inbox_.commands.emplace_back(handler);
    lock.unlock();
    if (first) succeed(uv_async_send(&doorbell_));
  }

  void join() { thread_.join(); }

  void defer(auto handler) {
    deferred_ = handler;
    succeed(uv_idle_start(&idle_, [](uv_idle_t* idle) {
      uv_idle_stop(idle);
      std::exchange(owner(idle).deferred_, nullptr)();
    }));
  }

  void stop() { uv_stop(&loop_); }

  void make_timers(std::size_t count, TimerHandler handler) {
    on_timer_ = std::move(handler);
    timers_.resize(count);
    for (uv_timer_t& timer : timers_) succeed(uv_timer_init(&loop_, &timer));
  }

  void start_timer(std::size_t index, Delay delay) {
    const auto fire = [](uv_timer_t* timer) {
      UvLoop& self = owner(timer);
      self.on_timer_(static_cast<std::size_t>(timer - self.timers_.data()));
    };
    succeed(uv_timer_start(&timers_[index], fire, static_cast<std::uint64_t>(delay.count()), 0));
  }

  void cancel_timer(std::size_t index) { uv_timer_stop(&timers_[index]); }

  bool cancel_timer_if_pending(std::size_t index) {
    const bool pending = uv_is_active(reinterpret_cast<uv_handle_t*>(&timers_[index])) != 0;
    cancel_timer(index);
    return pending;
  }

 private:
  using Handler = std::function<void()>;

  struct Watch {
    uv_poll_t poll{};
    Handler handler;
  };

  struct alignas(128) Inbox {
    std::mutex mutex;
    std::vector<Handler> commands;
  };

  template <class Handle>
  static UvLoop& owner(const Handle* handle) {
    return *static_cast<UvLoop*>(handle->loop->data);
  }

  void run_posted() {
    {
      const std::scoped_lock lock(inbox_.mutex);
      batch_.swap(inbox_.commands);
    }
    for (const Handler& command : batch_) command();
    batch_.clear();
  }

  Inbox inbox_;
  uv_loop_t loop_{};
  uv_async_t doorbell_{};
  uv_idle_t idle_{};
  std::vector<Handler> batch_;
  Handler deferred_;
  TimerHandler on_timer_;
  std::deque<Watch> watches_;
  std::vector<uv_timer_t> timers_;
  std::thread thread_;
};

}  // namespace
}  // namespace bench::engine

int main(int argc, char** argv) {
  return bench::engine::run_program<bench::engine::UvLoop>(argc, argv);
}
