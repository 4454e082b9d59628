// What the provider can do. docs/libfabric.md gives the same.
#pragma once

#include <headway/settings.hpp>

#include <rdma/fabric.h>

#include <cstddef>
#include <cstdint>

namespace headway::libfabric::offer {

inline constexpr const char* name = "headway";  // Of the provider, its fabric and its domain.
inline constexpr std::uint32_t protocol = FI_PROV_SPECIFIC | 0x4857U;
inline constexpr std::uint32_t protocol_version = 1;

inline constexpr std::uint64_t message_caps = FI_MSG | FI_TAGGED;
inline constexpr std::uint64_t message_directions = FI_SEND | FI_RECV;
inline constexpr std::uint64_t access_caps = FI_RMA | FI_ATOMIC;
inline constexpr std::uint64_t access_directions =
    FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
inline constexpr std::uint64_t domain_caps = FI_LOCAL_COMM | FI_REMOTE_COMM;
inline constexpr std::uint64_t transmit_caps =
    message_caps | access_caps | FI_SEND | FI_READ | FI_WRITE;
inline constexpr std::uint64_t receive_caps = message_caps | access_caps | FI_RECV |
                                              FI_REMOTE_READ | FI_REMOTE_WRITE | FI_DIRECTED_RECV |
                                              FI_MULTI_RECV | FI_SOURCE;
inline constexpr std::uint64_t caps = transmit_caps | receive_caps | domain_caps;

inline constexpr std::uint64_t transmit_flags = FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE |
                                                FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE |
                                                FI_MATCH_COMPLETE;
inline constexpr std::uint64_t receive_flags = FI_COMPLETION | FI_MULTI_RECV;

inline constexpr std::uint64_t free_order = FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR |
                                            FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR |
                                            FI_ORDER_ATOMIC_WAW;
// These cost a fence before each access, so they are given only if asked for.
inline constexpr std::uint64_t fenced_order = FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR |
                                              FI_ORDER_WAW | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW |
                                              FI_ORDER_RMA_WAR | FI_ORDER_RMA_WAW;

inline constexpr unsigned size_bits = 40;
inline constexpr std::size_t largest_message = (std::size_t{1} << size_bits) - 1;
inline constexpr std::size_t largest_inject = 8192;
inline constexpr std::size_t most_pieces = 16;
inline constexpr std::size_t most_region_pieces = 1024;
inline constexpr std::size_t most_atomic_elements = 256;
inline constexpr std::size_t largest_error_text = 1024;
// With shared receive contexts. Each takes two mailboxes, and the last is the domain's own.
inline constexpr std::size_t most_endpoints = 32'767;
// Only memory limits queues and the number of other objects. Programs size their own pools by the
// first of these, so they get more only if they ask.
inline constexpr std::size_t usual_depth = 16'384;
inline constexpr std::size_t plenty = std::size_t{1} << 24U;

// The user's, but libfabric's waits need a worker that moves by itself.
inline Settings worker_settings() {
  Settings settings = Settings::from_environment();
  if (settings.progress == Progress::manual) settings.progress = Progress::automatic;
  return settings;
}

}  // namespace headway::libfabric::offer
