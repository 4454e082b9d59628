// Loading and unloading a plugin that uses the library, from a program that does not link to it.
#include "support/build.hpp"
#include "support/process.hpp"
#include "support/waiting.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <iterator>
#include <thread>

namespace headway::test {
namespace {

#if TEST_SANITIZED
constexpr int usual_rounds = 20;
#else
constexpr int usual_rounds = 100;
#endif

std::ptrdiff_t threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

bool loaded(const char* path) {
  void* const handle = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  if (handle != nullptr) dlclose(handle);
  return handle != nullptr;
}

void load_call_and_unload(const char* name) {
  void* const plugin = dlopen(PLUGIN, RTLD_NOW);
  ASSERT_NE(plugin, nullptr) << dlerror();  // NOLINT(concurrency-mt-unsafe): per thread in glibc.
  void* const function = dlsym(plugin, name);
  ASSERT_NE(function, nullptr);
  reinterpret_cast<void (*)()>(function)();
  ASSERT_EQ(dlclose(plugin), 0);
}

using Plugin = testing::TestWithParam<const char*>;
INSTANTIATE_TEST_SUITE_P(, Plugin,
                         testing::Values("shared_engine", "private_engine",
                                         "private_engine_without_waiting", "worker",
                                         "static_worker"),
                         [](const auto& function) { return function.param; });

TEST_P(Plugin, RoundsOfLoadingLeaveNoThreadOrDescriptor) {
  // ThreadSanitizer starts a thread of its own along with the first other.
  const std::ptrdiff_t threads_before = threads() + (thread_sanitizer ? 1 : 0);
  const std::size_t descriptors_before = open_descriptors();
  // The thread ends after the last unloading, when nothing of the plugin's may be left to run.
  std::thread([] {
    for (int round = 0; round < scaled(usual_rounds, 10'000); ++round) {
      ASSERT_NO_FATAL_FAILURE(load_call_and_unload(GetParam()));
      ASSERT_FALSE(loaded(PLUGIN));
    }
  }).join();
  EXPECT_TRUE(eventually([&] { return threads() <= threads_before; }));
  EXPECT_EQ(open_descriptors(), descriptors_before);
}

}  // namespace
}  // namespace headway::test
