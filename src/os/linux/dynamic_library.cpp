#include "os/dynamic_library.hpp"

#include <dlfcn.h>

#include <string_view>

#include "base/failure.hpp"
#include "base/log.hpp"

namespace headway::os {

DynamicLibrary::DynamicLibrary(std::string name)
    : name_(std::move(name)),
      native_(static_cast<Native*>(dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL))) {
  if (native_) return;
  const char* const said = dlerror();  // NOLINT(concurrency-mt-unsafe): each thread has its own.
  std::string_view reason = said != nullptr ? said : "no reason was given";
  if (reason.starts_with(name_ + ": ")) reason.remove_prefix(name_.size() + 2);
  throw base::failure(Errc::no_transport, "cannot load the library {}: {}", name_,
                      base::printable(reason));
}

void DynamicLibrary::Close::operator()(Native* native) const noexcept { dlclose(native); }

DynamicLibrary::AnyFunction DynamicLibrary::address_of(const char* symbol,
                                                       const char* version) const noexcept {
  return reinterpret_cast<AnyFunction>(dlvsym(native_.get(), symbol, version));
}

void DynamicLibrary::throw_missing(const char* symbol, const char* version) const {
  throw base::failure(Errc::no_transport, "the library {} lacks the symbol {}@{}", name_, symbol,
                      version);
}

bool DynamicLibrary::unload() noexcept {
  native_.reset();
  return !decltype(native_)(static_cast<Native*>(dlopen(name_.c_str(), RTLD_NOW | RTLD_NOLOAD)));
}

void DynamicLibrary::leave_loaded() noexcept {
  [[maybe_unused]] const Native* const kept = native_.release();
}

}  // namespace headway::os
