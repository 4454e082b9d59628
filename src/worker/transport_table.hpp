#pragma once

#include <headway/settings.hpp>

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "transport/transport.hpp"

namespace headway::worker {

// The drivers of this build, fastest first.
std::span<const transport::Driver* const> drivers();

// Throws Error, with the reason, unless `settings` allow `driver`.
void require_allowed(const transport::Driver& driver, const Settings& settings);

// One worker's transports. Each is made with its first link, so an unused one costs nothing.
class TransportTable {
 public:
  TransportTable(engine::Context& context, engine::Pump& pump, memory::BufferPool& buffers,
                 const Settings& settings)
      : context_(context), pump_(pump), buffers_(buffers), settings_(settings) {}
  TransportTable(const TransportTable&) = delete;
  TransportTable& operator=(const TransportTable&) = delete;
  ~TransportTable() { pump_.clear(); }

  // Throws Error with the reason.
  [[nodiscard]] std::unique_ptr<transport::Link> make_link(const transport::Driver& driver);

 private:
  struct Entry {
    const transport::Driver* driver;
    std::unique_ptr<transport::Transport> transport;
  };

  engine::Context& context_;
  engine::Pump& pump_;
  memory::BufferPool& buffers_;
  const Settings& settings_;
  std::vector<Entry> entries_;
};

}  // namespace headway::worker
