#include "perf/one_sided.hpp"

#include <headway/headway.hpp>

#include <fmt/format.h>

#include <atomic>
#include <stdexcept>

namespace headway::cli::perf {
namespace {

std::size_t slot_size(const Step& step) {
  return Payload::words_for(step.size) * sizeof(std::uint64_t);
}

// Operations are numbered from the seed. This is one past the last.
std::uint64_t end_number(const Step& step) {
  return step.seed + (step.rounds * step.passes + 1) * window_of(step);
}

void check_word(std::uint64_t found, std::uint64_t expected) {
  if (found == expected) return;
  throw std::runtime_error(fmt::format("the word held {} where {} was due", found, expected));
}

// A pass calls `start(region, slot, number)` for each slot, then `check(slot, number, completion)`.
// The clock is read while operations are on their way, which takes one pass more than the rounds.
template <class Start, class Check>
void time_accesses(const Side& side, Histogram& round_times, Start start, Check check) {
  RemoteRegion region;
  side.peer.receive(std::span(&region, 1), signal_tag).get();
  std::vector<Request> requests(window_of(side.step));
  const std::size_t window = requests.size();
  const std::uint64_t end = end_number(side.step);
  Stopwatch stopwatch(round_times);
  std::uint64_t passes_left = 1;
  for (std::uint64_t number = side.step.seed; number != end; number += window) {
    for (std::size_t i = 0; i < window; ++i) requests[i] = start(region, i, number + i);
    if (--passes_left == 0) {
      stopwatch.lap();
      passes_left = side.step.passes;
    }
    for (std::size_t i = 0; i < window; ++i) check(i, number + i, requests[i].get());
  }
  send_signal(side.peer);
}

// All go to one word. They keep their order, so each must find its own number there.
template <class Word>
void drive_fetch_add(const Side& side, Histogram& round_times) {
  std::vector<Word> previous(window_of(side.step));
  time_accesses(
      side, round_times,
      [&](const RemoteRegion& region, std::size_t slot, std::uint64_t) {
        return side.peer.fetch_atomic(previous[slot], Atomic::add, region, 0, 1);
      },
      [&](std::size_t slot, std::uint64_t number, const Completion&) {
        check_word(previous[slot], static_cast<Word>(number));
      });
}

}  // namespace

void drive_put(Side& side, Histogram& round_times) {
  for (Payload& payload : side.payloads) payload.fill(side.step.seed);
  const std::size_t stride = slot_size(side.step);
  time_accesses(
      side, round_times,
      [&](const RemoteRegion& region, std::size_t slot, std::uint64_t number) {
        side.payloads[slot].stamp(number);
        return side.peer.put(side.payloads[slot].to_send(), region, slot * stride);
      },
      [](std::size_t, std::uint64_t, const Completion&) {});
}

// The region stays the same for a step, so each get has to replace a wrong stamp.
void drive_get(Side& side, Histogram& round_times) {
  const std::uint64_t seed = side.step.seed;
  const std::size_t stride = slot_size(side.step);
  time_accesses(
      side, round_times,
      [&](const RemoteRegion& region, std::size_t slot, std::uint64_t) {
        side.payloads[slot].stamp(seed + slot + 1);
        return side.peer.get(side.payloads[slot].to_receive(), region, slot * stride);
      },
      [&](std::size_t slot, std::uint64_t, const Completion& completion) {
        side.payloads[slot].check_stamp(completion, seed + slot);
      });
  for (const Payload& payload : side.payloads) payload.check_filling(seed);
}

void drive_fetch_add(Side& side, Histogram& round_times) {
  if (side.step.size == sizeof(std::uint32_t)) {
    drive_fetch_add<std::uint32_t>(side, round_times);
  } else {
    drive_fetch_add<std::uint64_t>(side, round_times);
  }
}

void Target::open(const Step& step) {
  const std::size_t window = window_of(step);
  if (slots_.size() == window && step.size == opened_for_.size &&
      step.memory == opened_for_.memory) {
    return;
  }
  opened_for_ = step;
  slots_.clear();
  region_.deregister();
  ordinary_ = std::vector<std::uint64_t>();

  const std::size_t stride = Payload::words_for(step.size);
  if (step.memory == Memory::allocated) {
    region_ = worker_.allocate(window * slot_size(step));
    words_ = region_.as<std::uint64_t>();
  } else {
    ordinary_.resize(window * stride);
    region_ = worker_.register_buffer(ordinary_);
    words_ = ordinary_;
  }
  for (std::size_t i = 0; i < window; ++i) slots_.emplace_back(step.size, &words_[i * stride]);
}

void Target::await_accesses() const {
  const RemoteRegion description = region_.description();
  client_.send(std::span(&description, 1), signal_tag).get();
  await_signal(client_);
}

template <class Word>
void Target::answer_fetch_add(const Step& step) {
  const std::atomic_ref word(*reinterpret_cast<Word*>(words_.data()));
  word = static_cast<Word>(step.seed);
  await_accesses();
  check_word(word, static_cast<Word>(end_number(step)));
}

void Target::answer(const Step& step) {
  open(step);
  if (step.test == Test::put) {
    await_accesses();
    std::uint64_t number = end_number(step) - slots_.size();
    for (const Payload& slot : slots_) {
      slot.check_stamp({.size = step.size}, number++);
      slot.check_filling(step.seed);
    }
  } else if (step.test == Test::get) {
    std::uint64_t number = step.seed;
    for (Payload& slot : slots_) {
      slot.fill(step.seed);
      slot.stamp(number++);
    }
    await_accesses();
  } else if (step.size == sizeof(std::uint32_t)) {
    answer_fetch_add<std::uint32_t>(step);
  } else {
    answer_fetch_add<std::uint64_t>(step);
  }
}

}  // namespace headway::cli::perf
