#include "os/linux/errors.hpp"

#include <sys/resource.h>

#include "base/failure.hpp"

namespace headway::os {

void throw_last_error(std::string_view doing) {
  const std::error_code code = last_error();
  rlimit limit{};
  if (code == std::errc::too_many_files_open && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    throw base::failure(code, "{}: {} (RLIMIT_NOFILE is {})", doing, code.message(),
                        limit.rlim_cur);
  }
  throw base::failure(code, "{}: {}", doing, code.message());
}

}  // namespace headway::os
