#include "support/process.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <iostream>

// A child that the test later kills never reaches its exit status, so reports must end it at once.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() {
  return "halt_on_error=1:atexit_sleep_ms=0";
}
extern "C" [[gnu::visibility("default")]] const char* __ubsan_default_options() {
  return "halt_on_error=1:print_stacktrace=1";
}
// NOLINTEND(readability-identifier-naming)

namespace {

// The same for assertions. It also keeps the child's progress out of the parent's output.
class ChildReporter final : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::cerr << "In a child process: " << result << '\n';
    std::_Exit(EXIT_FAILURE);
  }
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  if (argc > 1) headway::test::Process::adopt_parent(argv[1]);
  if (headway::test::Process::parent() != nullptr) {
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new ChildReporter);
  }
  return RUN_ALL_TESTS();
}
