// How a checking function takes the place of an export.
#pragma once

#include <atomic>
#include <span>
#include <string_view>

namespace headway::test::strict {

// The export that `Wrapper` stands for. It moves when its library is loaded anew.
template <auto Wrapper>
inline std::atomic<decltype(Wrapper)> export_behind{};

template <auto Wrapper, class... Arguments>
auto real(Arguments... arguments) {
  return export_behind<Wrapper>.load()(arguments...);
}

struct Hook {
  std::string_view symbol;
  void* (*wrap)(void* address);  // Notes the export, and returns the wrapper.
};

template <auto Wrapper>
constexpr Hook hook(std::string_view symbol) {
  return {symbol, [](void* address) {
            export_behind<Wrapper> = reinterpret_cast<decltype(Wrapper)>(address);
            return reinterpret_cast<void*>(Wrapper);
          }};
}

std::span<const Hook> device_hooks();
std::span<const Hook> memory_hooks();
std::span<const Hook> queue_hooks();
std::span<const Hook> event_hooks();
std::span<const Hook> manager_hooks();

// What the loader gets for an RDMA symbol that is really at `address`.
void* substitute(const char* symbol, void* address);
bool is_missing_library(const char* name);

}  // namespace headway::test::strict
