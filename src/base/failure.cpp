#include "base/failure.hpp"

#include <new>

namespace headway::base {
namespace {

// Made ahead, since it is needed when nothing more can be allocated; copying it cannot fail.
const Error& out_of_memory =
    *new Error(std::make_error_code(std::errc::not_enough_memory), "out of memory");

}  // namespace

Error safe_failure(std::error_code code, std::string_view text, std::string_view more) noexcept {
  try {
    return {code, std::string(text).append(more)};
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  }
}

Error current_failure() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      return error;
    } catch (const std::bad_alloc&) {
      return out_of_memory;
    } catch (const std::system_error& error) {
      return {error.code(), error.what()};
    } catch (const std::exception& error) {
      return {std::make_error_code(std::errc::io_error), error.what()};
    } catch (...) {
      return {std::make_error_code(std::errc::io_error), "an exception of unknown type"};
    }
  } catch (...) {
    return out_of_memory;
  }
}

std::error_code current_code() noexcept { return current_failure().code(); }

}  // namespace headway::base
