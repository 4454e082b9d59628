#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "perf/client.hpp"
#include "perf/plan.hpp"

namespace headway::cli::perf {

// Prints a table row by row, or JSON at the end; and on a terminal, a line of progress meanwhile.
class Report {
 public:
  Report(Test test, Memory memory, std::string_view transport, std::size_t sizes, bool json);
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;
  ~Report() { erase_progress(); }

  void show_progress(std::size_t size, double done);
  void add(const Result& result);
  void finish() const;

 private:
  void erase_progress() noexcept;

  Test test_;
  Memory memory_;
  std::string transport_;
  std::size_t sizes_;
  bool json_;
  bool progress_shown_ = false;
  std::vector<Result> results_;
};

}  // namespace headway::cli::perf
