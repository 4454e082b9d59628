#include "support/pair.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <vector>

#include "support/process.hpp"

namespace bench {
namespace {

// Child processes, which are killed unless they have been waited for.
class Children {
 public:
  Children() = default;
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children() {
    for (const pid_t child : running_) {
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
    }
  }

  void start(const std::function<void()>& body) {
    const pid_t parent = getpid();
    const pid_t child = fork();
    require_system(child >= 0, "fork");
    if (child > 0) return running_.push_back(child);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::_Exit(getppid() == parent ? exit_status_of(body) : EXIT_FAILURE);
  }

  void wait() {
    while (!running_.empty()) {
      int status = 0;
      const pid_t child = ::wait(&status);
      require_system(child > 0, "wait");
      std::erase(running_, child);
      if (status != 0) throw std::runtime_error(describe(status));
    }
  }

 private:
  static std::string describe(int status) {
    if (!WIFSIGNALED(status)) return "a process failed";
    if (WTERMSIG(status) == SIGALRM) return "the run passed its time limit";
    return "a process died of signal " + std::to_string(WTERMSIG(status));
  }

  std::vector<pid_t> running_;
};

}  // namespace

int exit_status_of(const std::function<void()>& body) noexcept {
  try {
    body();
    std::cout.flush();
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}

std::string Side::exchange(std::string_view note) {
  if (note.size() > own_->note.size()) throw std::length_error("the note is too long");
  std::ranges::copy(note, own_->note.begin());
  own_->note_size = note.size();
  meet();
  std::string answer(other_->note.data(), other_->note_size);
  meet();
  return answer;
}

double Side::exchange(double value) {
  const std::string bits = exchange(std::to_string(std::bit_cast<std::uint64_t>(value)));
  return std::bit_cast<double>(std::uint64_t{std::stoull(bits)});
}

void run_pair(std::chrono::seconds limit, const std::function<void(Side&)>& body) {
  const SharedArray<Side::Board> boards(2);
  Children children;
  for (std::size_t index = 0; index < 2; ++index) {
    children.start([&] {
      alarm(static_cast<unsigned>(limit.count()));
      pin(index);
      // Where Yama is on, this lets a library copy straight from its peer.
      prctl(PR_SET_PTRACER, getppid());
      Side side(index == 0, boards.values()[index], boards.values()[1 - index]);
      body(side);
    });
  }
  children.wait();
}

}  // namespace bench
