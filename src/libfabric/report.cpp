#include "report.hpp"

#include <fcntl.h>
#include <rdma/providers/fi_prov.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>

#include "boundary.hpp"

namespace headway::libfabric {
namespace {

constexpr const char* report_setting = "report";
constexpr const char* standard_error = "stderr";

bool is_one_of(const char* value, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [=](const char* word) { return strcasecmp(value, word) == 0; });
}

}  // namespace

void Report::define_setting() noexcept {
  fi_param_define(&provider(), report_setting, FI_PARAM_STRING,
                  "Where each domain says what it has carried, as it closes: stderr, or a file to "
                  "append to (default: nowhere)");
}

Report::Report() {
  char* value = nullptr;
  if (fi_param_get(&provider(), report_setting, &value) != 0 || value == nullptr ||
      is_one_of(value, {"0", "no", "off", "false"})) {
    return;
  }
  destination_ =
      is_one_of(value, {standard_error, "1", "yes", "on", "true"}) ? standard_error : value;
}

void Report::on_arrived(Peer peer) {
  const std::scoped_lock lock(mutex_);
  peers_.insert(peer);
}

void Report::on_lost(Peer peer) { count(peer.statistics()); }

void Report::count(const PeerStatistics& peer) {
  const std::scoped_lock lock(mutex_);
  if (peers_.erase(peer.peer) == 0) return;
  Totals& totals = by_transport_[peer.transport];
  ++totals.peers;
  totals.bytes_sent += peer.bytes_sent;
  totals.bytes_received += peer.bytes_received;
  totals.accesses += peer.accesses;
  totals.accesses_served += peer.accesses_served;
}

std::string Report::text() const {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  std::string lines;
  for (const auto& [transport, totals] : by_transport_) {
    lines += fmt::format(
        "headway: host={} pid={} transport={} peers={} bytes_sent={} bytes_received={} "
        "accesses={} accesses_served={}\n",
        host.data(), getpid(), transport, totals.peers, totals.bytes_sent, totals.bytes_received,
        totals.accesses, totals.accesses_served);
  }
  return lines;
}

void Report::write() noexcept {
  if (!wanted()) return;
  try {
    for (const Peer peer : std::set(peers_)) count(peer.statistics());
    if (by_transport_.empty()) by_transport_["none"];
    const std::string lines = text();
    const bool to_file = destination_ != standard_error;
    const int file =
        to_file ? ::open(destination_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666)
                : STDERR_FILENO;
    // In one write, so that the lines of many ranks do not mix.
    if (file < 0 || ::write(file, lines.data(), lines.size()) != std::ssize(lines)) {
      const std::string cause = std::system_category().message(errno);
      fmt::print(stderr, "headway: cannot append to FI_HEADWAY_REPORT, {:?}: {}\n{}", destination_,
                 cause, lines);
    }
    if (to_file && file >= 0) close(file);
  } catch (...) {
    current_code();
  }
}

}  // namespace headway::libfabric
