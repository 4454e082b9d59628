#include "boundary.hpp"

#include <headway/error.hpp>

#include <algorithm>

namespace headway::libfabric {

void log(fi_log_level level, const char* text) noexcept {
  if (fi_log_enabled(&provider(), level, FI_LOG_CORE) != 0) {
    fi_log(&provider(), level, FI_LOG_CORE, "provider", 0, "%s\n", text);
  }
}

int code_of(std::error_code error) noexcept {
  if (error.category() == error_category()) {
    switch (static_cast<Errc>(error.value())) {
      case Errc::truncated: return FI_ETRUNC;
      // A program takes FI_ECANCELED for the answer to its own fi_cancel.
      case Errc::cancelled_by_peer: return FI_EREMOTEIO;
      case Errc::closed: return FI_ESHUTDOWN;
      case Errc::bad_key: return FI_EKEYREJECTED;
      case Errc::out_of_range: return FI_EACCES;
      case Errc::duplicate_id: return FI_ENOKEY;
      default: break;
    }
  }
  // The rest of libfabric's codes are the system's.
  const std::error_condition condition = error.default_error_condition();
  return condition.category() == std::generic_category() ? condition.value() : FI_EOTHER;
}

int current_code() noexcept {
  try {
    throw;
  } catch (const Refusal& refusal) {
    // libfabric asks every provider for everything, so hints that do not fit are no mistake.
    log(refusal.code == FI_ENODATA ? FI_LOG_INFO : FI_LOG_WARN, refusal.what());
    return -refusal.code;
  } catch (const std::system_error& error) {
    log(FI_LOG_WARN, error.what());
    return -code_of(error.code());
  } catch (const std::bad_alloc&) {
    return -FI_ENOMEM;
  } catch (const std::exception& error) {
    log(FI_LOG_WARN, error.what());
  } catch (...) {
    log(FI_LOG_WARN, "an unknown exception");
  }
  return -FI_EOTHER;
}

std::size_t copy_text(std::string_view text, std::span<char> into) noexcept {
  if (into.data() == nullptr || into.empty()) return 0;
  const std::size_t size = text.copy(into.data(), into.size() - 1);
  into[size] = '\0';
  return size + 1;
}

}  // namespace headway::libfabric
