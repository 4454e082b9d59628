// The two sides of the test of active messages: calls if the window is one, or else a stream.
#pragma once

#include <headway/active.hpp>
#include <headway/worker.hpp>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>

#include "perf/histogram.hpp"
#include "perf/side.hpp"

namespace headway::cli::perf {

void drive_active(Side& side, Histogram& round_times);

// The server's handler. Its callbacks share it, since after a failure they outlast `answer`.
class Responder : public std::enable_shared_from_this<Responder> {
 public:
  Responder(Worker& worker, Peer client) : worker_(worker), side_(client) {}

  void answer(const Step& step);

 private:
  void begin(const Step& step);
  void end();
  void handle(ActiveMessage& message);
  void landed(ActiveMessage& message, const Completion& landing, const Payload& payload,
              std::uint64_t number);

  Worker& worker_;
  // The rest is for callbacks, and for whoever holds the worker.
  Side side_;
  std::size_t window_ = 0;
  std::size_t next_slot_ = 0;
  std::uint64_t next_number_ = 0;
  std::uint64_t rounds_done_ = 0;
  std::size_t landed_in_round_ = 0;
  Request reply_;
  std::exception_ptr failure_;
};

}  // namespace headway::cli::perf
