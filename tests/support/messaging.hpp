// Shorthands over the public interface.
#pragma once

#include <headway/headway.hpp>

#include <gtest/gtest.h>

#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <system_error>

namespace headway {

inline void PrintTo(Errc code, std::ostream* out) {
  *out << make_error_code(code) << " (" << make_error_code(code).message() << ")";
}

}  // namespace headway

namespace headway::test {

inline const std::error_code success{};

// One value as a buffer.
template <class Value>
std::span<Value, 1> one(Value& value) {
  return std::span<Value, 1>(&value, 1);
}

inline void send_word(Peer peer, std::uint64_t word, Tag tag) { peer.send(one(word), tag).get(); }

template <class Source>
std::uint64_t receive_word(Source& source, Tag tag) {
  std::uint64_t word = 0;
  EXPECT_EQ(source.receive(one(word), tag).get().size, sizeof word);
  return word;
}

// The `Error` that `action` throws, or one with no code.
template <class Action>
Error error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return {{}, "nothing was thrown"};
}

// Why `peer` ended, or an error with no code.
inline Error failure_of(Peer peer) { return peer.failure().value_or(Error({}, "no failure")); }

}  // namespace headway::test
