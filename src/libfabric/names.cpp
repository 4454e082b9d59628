#include "names.hpp"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "boundary.hpp"
#include "offer.hpp"

namespace headway::libfabric {
namespace {

constexpr char locator_mark = '@';  // No name starts with this.
constexpr HandlerId name_handler = 1;

Settings settings_for_names() {
  Settings settings = offer::worker_settings();
  settings.transports = {"tcp"};
  return settings;
}

bool is_local(const addrinfo& found) {
  const int trial = socket(found.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (trial < 0) return false;
  // A port that is taken has passed the check of the host.
  const bool local = bind(trial, found.ai_addr, found.ai_addrlen) == 0 || errno != EADDRNOTAVAIL;
  close(trial);
  return local;
}

const char* default_node(Side side) {
  const Settings settings = settings_for_names();
  const bool open = !settings.key_file.empty() || settings.allow_strangers;
  return side == Side::source && open ? "0.0.0.0" : "127.0.0.1";
}

}  // namespace

Locator locate(const char* node, const char* service, Side side, bool numeric) {
  if (node == nullptr) node = default_node(side);
  // The resolver would wrap it round.
  if (service != nullptr && std::strtoull(service, nullptr, 10) > 65'535) {
    refuse(FI_ENODATA, "service {:?} is not a port, which is at most 65535",
           std::string_view(service));
  }
  const addrinfo wanted{.ai_flags = numeric ? AI_NUMERICHOST : 0, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int failure = getaddrinfo(node, service, &wanted, &list); failure != 0) {
    refuse(FI_ENODATA, "cannot resolve node {:?} and service {:?}: {}", std::string_view(node),
           std::string_view(service != nullptr ? service : ""), gai_strerror(failure));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(list, freeaddrinfo);
  for (const addrinfo* found = list; found != nullptr; found = found->ai_next) {
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    if ((side == Side::source && !is_local(*found)) ||
        getnameinfo(found->ai_addr, found->ai_addrlen, host.data(), host.size(), port.data(),
                    port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
      continue;
    }
    const std::string text = found->ai_family == AF_INET6
                                 ? fmt::format("{}[{}]:{}", locator_mark, host.data(), port.data())
                                 : fmt::format("{}{}:{}", locator_mark, host.data(), port.data());
    Locator locator{};
    if (text.size() >= locator.size()) continue;
    std::ranges::copy(std::as_bytes(std::span(text)), locator.begin());
    return locator;
  }
  refuse(FI_ENODATA, "node {:?} has no address that can be used{}", std::string_view(node),
         side == Side::source ? " on this host" : "");
}

std::optional<std::string> place_of(RawAddress address) {
  const std::string_view text(reinterpret_cast<const char*>(address.data()), address.size());
  if (text.front() != locator_mark || text.back() != '\0') return std::nullopt;
  return text.data() + 1;
}

Address name_at(RawAddress address) {
  const std::optional<std::string> place = place_of(address);
  if (!place) return Address::from_bytes(address);
  const Settings settings = settings_for_names();
  Worker asker(settings);
  Locator answer{};
  const std::size_t size =
      asker.connect(*place)
          .call(name_handler, {}, {}, answer, {.deadline = settings.connect_timeout})
          .get()
          .size;
  return Address::from_bytes(std::span(answer).first(size));
}

std::string printable(RawAddress address) {
  if (const std::optional<std::string> place = place_of(address)) return "headway://" + *place;
  const std::string_view bytes(reinterpret_cast<const char*>(address.data()), address.size());
  return fmt::format("headway://{:08x}", std::hash<std::string_view>{}(bytes)&0xffff'ffffU);
}

NameServer::NameServer(const std::string& place, const Address& name)
    : worker_(settings_for_names()) {
  worker_.on_active(name_handler,
                    [name](ActiveMessage& question) { question.reply(name.bytes()).detach(); });
  worker_.listen(place);
}

}  // namespace headway::libfabric
