// The workloads on Headway: the public API, and default settings but for the thread's CPU.
#include <headway/engine.hpp>
#include <headway/info.hpp>

#include <cstddef>
#include <latch>
#include <string>
#include <utility>
#include <vector>

#include "engine/program.hpp"

namespace bench::engine {
namespace {

class HeadwayLoop {
 public:
  explicit HeadwayLoop(Posts /*posts*/)
      : engine_(headway::Settings{.thread_cpus = {cpu_number(loop_cpu)}}), context_(engine_) {}

  static Identity identity() { return {"Headway", std::string(headway::version())}; }

  void watch(int descriptor, auto handler) { watches_.emplace_back(context_, descriptor, handler); }
  void start(auto handler) { context_.post(handler); }
  void post(auto handler) { engine_.post(handler); }
  void join() {
    stopped_.wait();
    engine_.stop();
  }

  void defer(auto handler) { context_.post(handler); }
  void stop() { stopped_.count_down(); }

  void make_timers(std::size_t count, TimerHandler handler) {
    on_timer_ = std::move(handler);
    timers_.reserve(count);
    for (std::size_t index = 0; index < count; ++index) {
      timers_.emplace_back(context_, [this, index] { on_timer_(index); });
    }
  }
  void start_timer(std::size_t index, Delay delay) { timers_[index].start(delay); }
  void cancel_timer(std::size_t index) { timers_[index].cancel(); }
  bool cancel_timer_if_pending(std::size_t index) { return timers_[index].cancel(); }

 private:
  headway::Engine engine_;
  headway::Context context_;
  std::latch stopped_{1};
  TimerHandler on_timer_;
  std::vector<headway::Watch> watches_;
  std::vector<headway::Timer> timers_;
};

}  // namespace
}  // namespace bench::engine

int main(int argc, char** argv) {
  return bench::engine::run_program<bench::engine::HeadwayLoop>(argc, argv);
}
