// Second processes, and what else the tests ask of the operating system about processes.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headway::test {

// Another process of the running test, and a channel to it that does not involve Headway.
//
// A child is this program run again, from the top of the same test, where `parent()` tells it
// apart. Its first failed assertion or sanitizer report ends it, and fails the parent's test.
class Process {
 public:
  // Starts a child.
  static Process spawn();
  // The process that spawned this one, or null.
  static Process* parent();
  // For main(): finds the parent if `argument` is the one that `spawn` adds.
  static void adopt_parent(std::string_view argument);

  Process(Process&& other) noexcept;
  Process& operator=(Process&&) = delete;
  // Joins a child, or kills it if the test has failed already.
  ~Process();

  void tell(std::string_view text = {}) const;
  // What the other side told next. Throws if it has gone.
  std::string hear() const;
  // Returns once both sides have called it.
  void meet() const;
  // Returns once the other side has called it too, or has gone.
  void part();

  // For a child only. Each returns once it has taken effect.
  void stop();
  void resume();
  void kill();
  void join();

 private:
  Process(int id, int channel) : id_(id), channel_(channel) {}
  [[nodiscard]] int await_change(int options);

  int id_;  // Zero for the parent, and for a child that has ended.
  int channel_;
  bool stopped_ = false;
};

// Runs `body` in a plain fork of this process, whose failures fail the test.
void run_forked(const std::function<void()>& body);

// Makes this process an unprivileged user. Needs `may_change_user()`.
void become_another_user();
bool may_change_user();

// Moves the calling thread, and threads that it starts, to a network with only the loopback device,
// which also gets `isolated_host`. Name services are out of reach there. Gives a reason on failure.
std::optional<std::string> isolate_network();
inline constexpr std::string_view isolated_host = "192.0.2.1";

// What all threads of this process have used so far.
struct Usage {
  long sleeps = 0;
  std::chrono::microseconds processor_time{};
};
Usage usage();
std::size_t resident_bytes();
std::size_t open_descriptors();
std::size_t listening_sockets();
// The number of signals whose disposition is not the default.
int handled_signals();

using ThreadId = int;
// The threads of this process whose name matches `pattern`, which may have a shell's wildcards.
std::vector<ThreadId> threads_named(const char* pattern);

}  // namespace headway::test
