#include "engine/fixture.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <fstream>

namespace headway::test {
namespace {

// One field of what the system says about a thread of this process.
std::string status_of(pid_t thread, const std::string& field) {
  std::ifstream status("/proc/self/task/" + std::to_string(thread) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field + ":\t")) return line.substr(field.size() + 2);
  }
  return {};
}

bool asleep(pid_t thread) { return status_of(thread, "State").starts_with('S'); }

void require(const Count& count, int least) {
  if (!count.reaches(least)) throw std::runtime_error("an awaited event never came");
}

}  // namespace

Count::Count() : value_(std::make_shared<std::atomic<int>>(0)) {}

void Count::operator()() const { ++*value_; }

int Count::value() const { return *value_; }

bool Count::reaches(int least) const {
  return eventually([&] { return value() >= least; });
}

void Gate::operator()() const {
  arrived_();
  EXPECT_TRUE(opened_.reaches(1)) << "a gate was never opened";
}

void Gate::await(int callers) const { require(arrived_, callers); }

void Gate::open() const { opened_(); }

Stall::Stall(const Engine& engine) {
  engine.post(gate_);
  gate_.await();
}

Stall::~Stall() { gate_.open(); }

HeldElsewhere::HeldElsewhere(Context& context)
    : thread_([this, &context] {
        const Hold hold = context.hold();
        gate_();
      }) {
  gate_.await();
}

HeldElsewhere::~HeldElsewhere() { gate_.open(); }

Witness::Witness(Action action) : on_destruction(std::move(action)) {}

Witness::~Witness() { on_destruction(); }

std::unique_ptr<Witness> witness(Action on_destruction) {
  return std::make_unique<Witness>(std::move(on_destruction));
}

Sockets::Sockets() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::system_category(), "socketpair");
  }
  near = ends[0];
  far = ends[1];
}

Sockets::~Sockets() {
  close(near);
  hang_up();
}

void Sockets::put(std::string_view bytes) const {
  EXPECT_EQ(send(far, bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
}

std::optional<char> Sockets::take() const {
  char byte = 0;
  if (recv(near, &byte, 1, MSG_DONTWAIT) != 1) return std::nullopt;
  return byte;
}

void Sockets::hang_up() {
  if (far != no_descriptor) close(std::exchange(far, no_descriptor));
}

EventSource<char> bytes_of(const Sockets& sockets) {
  return {.descriptor = sockets.near,
          .fetch = [&sockets] { return sockets.take(); },
          .id = [](char byte) { return static_cast<std::uint64_t>(byte); }};
}

void on_thread_of(const Engine& engine, const Action& action) {
  const Count done;
  engine.post([&action, done] {
    EXPECT_NO_THROW(action());
    done();
  });
  require(done, 1);
}

void on_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads(static_cast<std::size_t>(count));
  for (int index = 0; std::jthread & thread : threads) {
    thread = std::jthread([&body, own = index++] { EXPECT_NO_THROW(body(own)); });
  }
}

void isolated(const Action& body) {
  if (Process::parent() == nullptr) {
    Process::spawn().join();
  } else {
    body();
  }
}

// Each kind of event is taken in turn, so one of each that falls due later comes after the rest.
void catch_up(const Engine& engine) {
  Context own(engine, {.name = "catching up"});
  const Sockets ready;
  const Count rounds;
  const Watch watch(own, ready.near, [&] {
    if (ready.take()) rounds();
  });
  Timer timer(own, [&] { ready.put(); });
  for (int round = 1; round <= 2; ++round) {
    own.post([&] { timer.start(0s); });
    require(rounds, round);
  }
  on_thread_of(engine, [] {});
}

bool falls_asleep(const Engine& engine, std::chrono::milliseconds span) {
  pid_t thread = 0;
  on_thread_of(engine, [&] { thread = gettid(); });
  const auto activity = [&] {
    return std::pair(engine.statistics().wake_ups, status_of(thread, "voluntary_ctxt_switches"));
  };
  return eventually([&] {
    const auto before = activity();
    if (!asleep(thread)) return false;
    std::this_thread::sleep_for(span);
    return asleep(thread) && activity() == before;
  });
}

bool waits_until(const Action& action, const Action& release) {
  std::atomic<pid_t> id = 0;
  std::atomic<bool> returned = false;
  std::jthread thread([&] {
    id = gettid();
    action();
    returned = true;
  });
  clockid_t clock{};
  pthread_getcpuclockid(thread.native_handle(), &clock);
  // However slow the machine, a thread that sleeps or has spun for long has reached its wait.
  EXPECT_TRUE(eventually([&] {
    timespec used{};
    clock_gettime(clock, &used);
    return returned || (id != 0 && (asleep(id) || used.tv_nsec * 1ns + used.tv_sec * 1s > moment));
  }));
  const bool waited = !returned;
  release();
  return waited;
}

bool free_for_others(Context& context) {
  bool held = false;
  on_threads(1, [&](int) { held = static_cast<bool>(context.try_hold()); });
  return held;
}

testing::AssertionResult refused(const Action& action, std::error_code code,
                                 std::string_view words) {
  const Error error = error_of(action);
  if (error.code() == code && std::string_view(error.what()).find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "expected " << code << " with \"" << words << "\", but got "
                                     << error.code() << ": " << error.what();
}

HandlerStatistics statistics_of(const Engine& engine, std::string_view name) {
  for (const HandlerStatistics& entry : engine.statistics().handlers) {
    if (entry.name == name) return entry;
  }
  return {};
}

int engine_threads() { return static_cast<int>(threads_named("headway*").size()); }

bool engine_threads_end() {
  return eventually([] { return engine_threads() == 0; });
}

EngineTest::EngineTest(Lock lock)
    : engine(Settings{.log_sink = log}), context(engine, {.lock = lock, .name = "kitchen"}) {}

EngineTest::~EngineTest() = default;

}  // namespace headway::test
