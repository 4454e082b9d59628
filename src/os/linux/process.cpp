#include "os/process.hpp"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <string_view>

namespace headway::os {
namespace {

std::atomic<void (*)() noexcept> at_end{nullptr};

[[gnu::destructor]] void run_at_end() {
  if (const auto last = at_end.load()) last();
}

}  // namespace

std::uint32_t detail::forks = 0;

void at_very_end(void (*last)() noexcept) noexcept { at_end = last; }

std::vector<std::pair<std::string, std::string>> environment() {
  std::vector<std::pair<std::string, std::string>> variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      variables.emplace_back(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return variables;
}

std::string network_identity() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  struct stat space {};
  stat("/proc/thread-self/ns/net", &space);
  return boot + std::to_string(space.st_ino);
}

void detail::count_forks() noexcept {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

void on_fork_in_child(void (*reset)()) { pthread_atfork(nullptr, nullptr, reset); }

}  // namespace headway::os
