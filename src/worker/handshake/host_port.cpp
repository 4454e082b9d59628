#include "worker/handshake/host_port.hpp"

#include <algorithm>
#include <charconv>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace headway::worker {

HostPort parse_host_port(std::string_view text) {
  const auto malformed = [text](std::string_view why) {
    return base::failure(Errc::bad_address,
                         "malformed address \"{}\": {}; write host:port, as in 127.0.0.1:7000 or "
                         "[::1]:7000",
                         base::printable(text.substr(0, 300)), why);
  };
  std::string_view rest = base::trim(text);
  if (rest.starts_with("tcp://") || rest.starts_with("TCP://")) rest.remove_prefix(6);
  if (rest.ends_with('/')) rest.remove_suffix(1);

  const std::size_t colon = rest.rfind(':');
  if (colon == std::string_view::npos || rest.ends_with(']') || rest.ends_with(':')) {
    throw malformed("it has no port");
  }
  std::string_view host = base::trim(rest.substr(0, colon));
  const std::string_view digits = base::trim(rest.substr(colon + 1));
  if (host.size() > 2 && host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != std::string_view::npos && host.find('/') == std::string_view::npos) {
    throw malformed("an IPv6 host needs brackets round it");
  }
  if (std::ranges::any_of(host, [](unsigned char letter) {
        return letter <= ' ' || letter == '[' || letter == ']' || letter == '/';
      })) {
    throw malformed("the host is neither a name nor an IP address");
  }

  HostPort parsed{host == "*" ? std::string() : std::string(host)};
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, parsed.port);
  if (error != std::errc{} || stop != end) throw malformed("the port is not from 0 to 65535");
  return parsed;
}

}  // namespace headway::worker
