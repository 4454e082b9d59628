// What the tests of connecting share.
#pragma once

#include "support/log_record.hpp"
#include "support/messaging.hpp"
#include "support/payload.hpp"
#include "support/process.hpp"
#include "support/waiting.hpp"

#include <headway/headway.hpp>

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace headway::test {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

inline constexpr std::string_view any_port = "127.0.0.1:0";
inline constexpr std::string_view right_key = "correct horse battery staple";

// Settings that keep all traffic on loopback.
Settings local(std::vector<std::string> transports = {});
// The same, logging everything to `log`.
Settings logged(const LogRecord& log, Settings settings = local());

// A temporary file that holds a key.
class KeyFile {
 public:
  explicit KeyFile(std::string_view contents);
  KeyFile(const KeyFile&) = delete;
  KeyFile& operator=(const KeyFile&) = delete;
  ~KeyFile();

  [[nodiscard]] Settings settings() const;

 private:
  std::filesystem::path path_;
};

// Whether a message goes from `client` to `server`, and one comes back.
testing::AssertionResult talks(Peer client, Worker& server);

// Why `peer` does not connect. Also checks that its queued operations carry the same cause.
Error refusal_of(Peer peer);

// Runs `body` in a child process whose network nothing can leave, or skips the test.
void in_isolation(const std::function<void()>& body);

// A listening worker with a connected client, which must still work when the test ends.
struct Server {
  explicit Server(const Settings& settings = local());
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  LogRecord log;
  Worker worker;
  std::string at;
  Worker bystander;
  Peer bystanders_peer;
};

}  // namespace headway::test
