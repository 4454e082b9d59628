#include "check.hpp"

#include <rdma/fi_errno.h>

#include <sstream>
#include <stdexcept>
#include <string>

namespace headway::test {
namespace {

std::string describe(Number number) {
  constexpr std::int64_t lowest_error = -1000;
  std::ostringstream text;
  text << number.value;
  if (number.value > 9) text << " (0x" << std::hex << number.value << ')';
  if (number.value < -1 && number.value > lowest_error) {
    text << " (" << fi_strerror(static_cast<int>(-number.value)) << ')';
  }
  return text.str();
}

void fail(const std::string& text, Where where) {
  ADD_FAILURE_AT(where.file_name(), static_cast<int>(where.line())) << text;
}

}  // namespace

void expect_eq(Number actual, Number expected, Where where) {
  if (actual.value == expected.value) return;
  fail("got " + describe(actual) + ", expected " + describe(expected), where);
}

void expect(bool condition, Where where) {
  if (!condition) fail("the condition is false", where);
}

void expect(const testing::AssertionResult& result, Where where) {
  if (!result) fail(result.message(), where);
}

void expect_contains(std::string_view text, std::string_view part, Where where) {
  if (text.find(part) != std::string_view::npos) return;
  fail('"' + std::string(part) + "\" is not in \"" + std::string(text) + '"', where);
}

void must(Number result, Where where) {
  if (result.value == 0) return;
  expect_eq(result, 0, where);
  throw std::runtime_error("the test cannot go on");
}

}  // namespace headway::test
