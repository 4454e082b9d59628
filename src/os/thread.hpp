#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>

#include "base/clock.hpp"

namespace headway::os {

// A named thread with every signal blocked. Throws Error.
std::thread start_thread(std::string name, std::function<void()> body);

// Lets the system end this thread's timed waits up to `slack` late, to share a wake-up.
void allow_late_timeouts(base::Duration slack) noexcept;

// Sleeps while `word` holds `expected`, until woken or `deadline`. May return early.
void sleep_on(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
              base::Time deadline = base::never) noexcept;
void wake_one(const std::atomic<std::uint32_t>& word) noexcept;

}  // namespace headway::os
