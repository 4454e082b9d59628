// Assertions on what libfabric's calls return. They are functions, since a thousand of GoogleTest's
// macros take several times as long to compile.
#pragma once

#include <gtest/gtest.h>

#include <concepts>
#include <cstdint>
#include <source_location>
#include <string_view>

namespace headway::test {

using Where = std::source_location;

// Any integer, enumerator or pointer. The API mixes signed and unsigned types freely.
struct Number {
  template <std::convertible_to<std::int64_t> Integer>
  Number(Integer integer) : value(static_cast<std::int64_t>(integer)) {}
  Number(const void* pointer) : value(reinterpret_cast<std::intptr_t>(pointer)) {}

  std::int64_t value;
};

void expect_eq(Number actual, Number expected, Where where = Where::current());
void expect(bool condition, Where where = Where::current());
void expect(const testing::AssertionResult& result, Where where = Where::current());
void expect_contains(std::string_view text, std::string_view part, Where where = Where::current());

// Ends the test unless a call returned zero.
void must(Number result, Where where = Where::current());

}  // namespace headway::test
