// The program's own dlvsym and dlopen, which come before the C library's.
//
// A sanitizer calls them before it is ready for instrumented code, and the real ones look at their
// return address to resolve RTLD_NEXT and run paths. So this file is built without sanitizers, and
// optimised so that passing a call on is a jump.
#include "verbs/strict/hooks.hpp"

#include <dlfcn.h>

// Clang links its sanitizers into the program, where RTLD_NEXT would pass them by.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] void* __interceptor_dlopen(const char* name, int flags) noexcept;

namespace {

// The string functions are intercepted too.
bool begins(const char* text, const char* prefix) {
  for (; *prefix != '\0'; ++text, ++prefix) {
    if (*text != *prefix) return false;
  }
  return true;
}

template <class Function>
Function* next(const char* symbol) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] void* dlvsym(void* library, const char* symbol,
                                                       const char* version) noexcept {
  auto* const find = next<void*(void*, const char*, const char*) noexcept>("dlvsym");
  if (!begins(version, "IBVERBS_") && !begins(version, "RDMACM_")) {
    return find(library, symbol, version);
  }
  return headway::test::strict::substitute(symbol, find(library, symbol, version));
}

extern "C" [[gnu::visibility("default")]] void* dlopen(const char* name, int flags) noexcept {
  using Open = void*(const char*, int) noexcept;
  Open* const open = __interceptor_dlopen != nullptr ? __interceptor_dlopen : next<Open>("dlopen");
  // Asking for another name leaves a real failure for dlerror to report.
  if (name != nullptr && (begins(name, "libibverbs") || begins(name, "librdmacm")) &&
      headway::test::strict::is_missing_library(name)) {
    name = "/nonexistent/library.so";
  }
  return open(name, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
