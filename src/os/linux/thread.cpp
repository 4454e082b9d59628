#include "os/thread.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <future>
#include <memory>

#include "base/failure.hpp"

namespace headway::os {
namespace {

constexpr std::size_t longest_name = 15;
constexpr std::size_t cpus_per_set = CPU_SETSIZE;

// A new thread inherits its mask, so it never has a moment in which it could take a signal.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

class Attributes {
 public:
  Attributes() noexcept { pthread_attr_init(&native_); }
  Attributes(const Attributes&) = delete;
  Attributes& operator=(const Attributes&) = delete;
  ~Attributes() { pthread_attr_destroy(&native_); }

  [[nodiscard]] pthread_attr_t* get() noexcept { return &native_; }

 private:
  pthread_attr_t native_{};
};

std::size_t default_stack() noexcept {
  std::size_t size = 0;
  pthread_attr_getstacksize(Attributes().get(), &size);
  return size;
}

// Returns an error number, and leaves `body` as it was unless that is zero.
int create(pthread_t& thread, std::size_t stack, std::unique_ptr<std::function<void()>>& body) {
  Attributes attributes;
  if (const int refusal = pthread_attr_setstacksize(attributes.get(), stack)) return refusal;
  const auto enter = [](void* argument) -> void* {
    (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(argument)))();
    return nullptr;
  };
  const int refusal = pthread_create(&thread, attributes.get(), enter, body.get());
  if (refusal == 0) std::ignore = body.release();
  return refusal;
}

// Between `least`, which is assumed to do, and `refused`. All count pages.
std::size_t largest_stack(std::size_t least, std::size_t refused, std::size_t page) {
  while (least + 1 < refused) {
    const std::size_t middle = least + (refused - least) / 2;
    auto nothing = std::make_unique<std::function<void()>>([] {});
    pthread_t trial{};
    const bool accepted = create(trial, middle * page, nothing) == 0;
    if (accepted) pthread_join(trial, nullptr);
    (accepted ? least : refused) = middle;
  }
  return least;
}

pthread_t create_with_stack(std::function<void()> function, const Placement& placement,
                            const base::Log* log) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const auto pages = [page](std::size_t bytes) {
    return bytes / page + (bytes % page != 0 ? 1 : 0);
  };
  const std::size_t usual = pages(default_stack());
  const std::size_t most = ~std::size_t{0} / 2 / page;
  const std::size_t wanted =
      std::min(most, std::max(pages(placement.stack_min), usual + pages(placement.stack_pad)));

  auto body = std::make_unique<std::function<void()>>(std::move(function));
  const SignalsBlocked blocked;
  pthread_t thread{};
  std::size_t size = wanted;
  int refusal = create(thread, size * page, body);
  while (refusal != 0 && size > usual) {
    size = largest_stack(usual, size, page);
    refusal = create(thread, size * page, body);
  }
  if (refusal != 0) {
    const std::error_code code(refusal, std::generic_category());
    throw base::failure(code, "cannot start a thread: {}", code.message());
  }
  if (size < wanted && log != nullptr) {
    log->write(LogLevel::warning,
               "a stack of {} bytes was refused, so the thread has {} (HEADWAY_THREAD_STACK_MIN, "
               "HEADWAY_THREAD_STACK_PAD)",
               wanted * page, size * page);
  }
  return thread;
}

// The system drops the CPUs that it does not allow, and objects only if none is left.
void move_this_thread(const std::vector<unsigned>& cpus) {
  if (cpus.empty()) return;
  const auto known = static_cast<std::size_t>(sysconf(_SC_NPROCESSORS_CONF));
  std::vector<cpu_set_t> sets(known / cpus_per_set + 1);
  const std::size_t bytes = sets.size() * sizeof(cpu_set_t);
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, bytes, sets.data());
  const bool moved = sched_setaffinity(0, bytes, sets.data()) == 0 &&
                     sched_getaffinity(0, bytes, sets.data()) == 0;
  for (const unsigned cpu : cpus) {
    if (moved && CPU_ISSET_S(cpu, bytes, sets.data()) != 0) continue;
    throw base::failure(Errc::bad_setting,
                        "HEADWAY_THREAD_CPUS names CPU {}, which is offline or not allowed to this "
                        "process",
                        cpu);
  }
}

std::error_code prioritise_this_thread(std::optional<int> priority) noexcept {
  if (!priority || setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), *priority) == 0)
    return {};
  return {errno, std::generic_category()};
}

}  // namespace

void check_cpus_exist(const Placement& placement) {
  if (placement.cpus.empty()) return;
  const long known = sysconf(_SC_NPROCESSORS_CONF);
  for (const unsigned cpu : placement.cpus) {
    if (cpu < known) continue;
    throw base::failure(Errc::bad_setting,
                        "HEADWAY_THREAD_CPUS names CPU {}, which does not exist: the last is {}",
                        cpu, known - 1);
  }
}

Thread::Thread(std::string name, std::function<void()> body, const Placement& placement,
               const base::Log* log, void (*prepare)() noexcept) {
  check_cpus_exist(placement);
  name.resize(std::min(name.size(), longest_name));
  // Only the thread can place itself. It passes on what stops it, or why it lacks its priority.
  const auto placing = std::make_shared<std::promise<std::error_code>>();
  std::future<std::error_code> placed = placing->get_future();
  native_ = create_with_stack(
      [name, placing, placement, prepare, body = std::move(body)] {
        try {
          move_this_thread(placement.cpus);
        } catch (...) {
          return placing->set_exception(std::current_exception());
        }
        pthread_setname_np(pthread_self(), name.c_str());
        if (prepare != nullptr) prepare();
        placing->set_value(prioritise_this_thread(placement.priority));
        body();
      },
      placement, log);
  std::error_code refusal;
  try {
    refusal = placed.get();
  } catch (...) {
    join();
    throw;
  }
  if (refusal && log != nullptr) {
    log->write(LogLevel::warning, "HEADWAY_THREAD_PRIORITY {} was refused: {}",
               placement.priority.value_or(0), strerrordesc_np(refusal.value()));
  }
}

std::uint64_t times_displaced() noexcept {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return static_cast<std::uint64_t>(usage.ru_nivcsw);
}

bool at_thread_end(void (*last)() noexcept) noexcept {
  using Actions = std::array<void (*)() noexcept, 4>;
  static constinit thread_local Actions actions{};
  static const std::optional<pthread_key_t> key = []() -> std::optional<pthread_key_t> {
    pthread_key_t made{};
    const auto run = [](void*) {
      for (const auto action : std::exchange(actions, {})) {
        if (action != nullptr) action();
      }
    };
    return pthread_key_create(&made, run) == 0 ? std::optional(made) : std::nullopt;
  }();
  auto* const place = std::ranges::find_if(
      actions, [last](auto action) { return action == nullptr || action == last; });
  if (!key || place == actions.end() || pthread_setspecific(*key, &actions) != 0) return false;
  *place = last;
  return true;
}

Thread::~Thread() {
  if (native_) pthread_detach(*native_);
}

void Thread::join() noexcept {
  if (!native_ || pthread_equal(*native_, pthread_self()) != 0) return;
  pthread_join(*native_, nullptr);
  native_.reset();
}

}  // namespace headway::os
