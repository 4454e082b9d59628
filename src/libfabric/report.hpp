#pragma once

#include <headway/statistics.hpp>

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

namespace headway::libfabric {

// What one domain has carried, for FI_HEADWAY_REPORT. Any thread may call any member.
class Report {
 public:
  static void define_setting() noexcept;

  Report();

  [[nodiscard]] bool wanted() const noexcept { return !destination_.empty(); }
  void on_arrived(Peer peer);
  // Counts it now, since a worker forgets ended peers.
  void on_lost(Peer peer);
  // Once the worker has closed, and before it goes.
  void write() noexcept;

 private:
  struct Totals {
    std::uint64_t peers = 0;
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;
    std::uint64_t accesses = 0;
    std::uint64_t accesses_served = 0;
  };

  void count(const PeerStatistics& peer);
  [[nodiscard]] std::string text() const;

  std::string destination_;
  std::mutex mutex_;  // Never held across a call on the worker, which may run its callbacks.
  std::set<Peer> peers_;
  std::map<std::string_view, Totals> by_transport_;
};

}  // namespace headway::libfabric
