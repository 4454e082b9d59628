#include "support/log_record.hpp"

#include <map>
#include <mutex>

namespace headway::test {

struct LogRecord::State {
  std::mutex mutex;
  std::map<LogLevel, std::string> by_level;
  std::string all;
};

LogRecord::LogRecord() : state_(std::make_shared<State>()) {}

void LogRecord::operator()(LogLevel level, std::string_view line) const {
  const std::scoped_lock lock(state_->mutex);
  state_->by_level[level].append(line).push_back('\n');
  state_->all.append(line).push_back('\n');
}

std::string LogRecord::at(LogLevel level) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->by_level[level];
}

std::string LogRecord::all() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->all;
}

}  // namespace headway::test
