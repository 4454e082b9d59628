#include "os/thread.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/failure.hpp"
#include "os/linux/timespec.hpp"

namespace headway::os {
namespace {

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

}  // namespace

std::thread start_thread(std::string name, std::function<void()> body) {
  const SignalsBlocked blocked;
  try {
    return std::thread([name = std::move(name), body = std::move(body)] {
      pthread_setname_np(pthread_self(), name.c_str());
      body();
    });
  } catch (const std::system_error& error) {
    throw base::failure(error.code(), "cannot start a thread: {}", error.code().message());
  }
}

void allow_late_timeouts(base::Duration slack) noexcept { prctl(PR_SET_TIMERSLACK, slack.count()); }

void sleep_on(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
              base::Time deadline) noexcept {
  const timespec until = to_timespec(deadline.time_since_epoch());
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
          deadline == base::never ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

void wake_one(const std::atomic<std::uint32_t>& word) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace headway::os
