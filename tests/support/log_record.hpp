#pragma once

#include <headway/settings.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace headway::test {

// A log sink that remembers. Copies share their lines, and any thread may use one.
class LogRecord {
 public:
  LogRecord();

  void operator()(LogLevel level, std::string_view line) const;

  // The lines so far at exactly `level`.
  [[nodiscard]] std::string at(LogLevel level) const;
  [[nodiscard]] std::string all() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace headway::test
