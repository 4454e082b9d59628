// A plugin that uses the engine. Each function starts one, sees it work, and lets it stop.
#include <headway/headway.hpp>

#include <sys/eventfd.h>
#include <unistd.h>

#include <chrono>
#include <optional>

namespace {

using namespace headway;

// A descriptor that one thread rings, and another waits for.
struct Bell {
  Bell() = default;
  Bell(const Bell&) = delete;
  Bell& operator=(const Bell&) = delete;
  ~Bell() { close(descriptor); }

  void ring() const { eventfd_write(descriptor, 1); }
  void wait() const {
    eventfd_t rings = 0;
    eventfd_read(descriptor, &rings);
  }

  Descriptor descriptor = eventfd(0, EFD_CLOEXEC);
};

void use(const Engine& engine) {
  const Bell watched;
  const Bell done;
  Context context(engine);
  const Watch watch(context, watched.descriptor, [&] {
    watched.wait();
    done.ring();
  });
  Timer timer(context, [&] { watched.ring(); });
  for (int hold = 0; hold < 200; ++hold) context.hold().release();
  timer.start(std::chrono::microseconds(1));
  done.wait();
}

// Runs in dlclose, which holds the loader's lock, so no other thread may need that.
struct Farewell {
  Farewell() = default;
  Farewell(const Farewell&) = delete;
  Farewell& operator=(const Farewell&) = delete;
  ~Farewell() {
    if (!worker) return;
    const Bell done;
    worker->receive({}, 1, {.deadline = std::chrono::milliseconds(1)}).then([&](const Completion&) {
      worker->receive({}, 1).cancel();
      done.ring();
    });
    done.wait();
  }

  std::optional<Worker> worker;
} farewell;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void shared_engine() { use(Engine::shared()); }

void private_engine() {
  const Engine engine;
  use(engine);
  engine.stop();
}

void private_engine_without_waiting() {
  const Engine engine;
  use(engine);
  engine.stop_without_waiting();
}

void static_worker() { farewell.worker.emplace(); }

void worker() {
  Worker made;
  made.receive({}, 1, {.deadline = std::chrono::microseconds(1)}).wait();
}
}
#pragma GCC visibility pop
