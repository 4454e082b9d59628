#include "connecting/fixture.hpp"

#include <fstream>
#include <random>

namespace headway::test {

Settings local(std::vector<std::string> transports) {
  return {.transports = std::move(transports), .interfaces = {"lo"}};
}

Settings logged(const LogRecord& log, Settings settings) {
  settings.log_level = LogLevel::debug;
  settings.log_sink = log;
  return settings;
}

KeyFile::KeyFile(std::string_view contents)
    : path_(std::filesystem::temp_directory_path() /
            ("headway test " + std::to_string(std::random_device()()) + ".key")) {
  std::ofstream(path_, std::ios::binary) << contents;
  std::filesystem::permissions(path_, std::filesystem::perms::owner_read);
}

KeyFile::~KeyFile() {
  std::error_code ignored;
  std::filesystem::remove(path_, ignored);
}

Settings KeyFile::settings() const {
  Settings settings = local();
  settings.key_file = path_;
  return settings;
}

testing::AssertionResult talks(Peer client, Worker& server) {
  constexpr Tag tag = 0x7a1c;
  try {
    send_word(client, 5, tag);
    std::uint64_t word = 0;
    const Peer source = server.receive(one(word), tag, {.deadline = patience}).get().source;
    send_word(source, word + 1, tag);
    if (receive_word(client, tag) == 6) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "a wrong answer came";
  } catch (const Error& error) {
    return testing::AssertionFailure() << error.what();
  }
}

Error refusal_of(Peer peer) {
  const Request sent = peer.send({}, 1);
  const Request received = peer.receive({}, 1);
  const Request connected = peer.connected();
  Error refusal = error_of([&] { connected.get(); });
  if (!refusal.code()) return refusal;
  EXPECT_EQ(sent.wait().error, refusal.code());
  EXPECT_EQ(received.wait().error, refusal.code());
  EXPECT_EQ(failure_of(peer).code(), refusal.code());
  EXPECT_THAT(sent.wait().message(), HasSubstr(failure_of(peer).what()));
  EXPECT_EQ(peer.transport(), "");
  return refusal;
}

void in_isolation(const std::function<void()>& body) {
  if (const Process* parent = Process::parent()) {
    const std::optional<std::string> obstacle = isolate_network();
    parent->tell(obstacle.value_or(""));
    if (!obstacle) body();
    return;
  }
  const std::string obstacle = Process::spawn().hear();
  if (!obstacle.empty()) GTEST_SKIP() << obstacle;
}

Server::Server(const Settings& settings)
    : worker(logged(log, settings)),
      at(worker.listen(any_port)),
      bystander(settings),
      bystanders_peer(bystander.connect(at)) {
  EXPECT_TRUE(talks(bystanders_peer, worker));
}

Server::~Server() {
  EXPECT_TRUE(talks(bystanders_peer, worker)) << "an established peer was harmed";
  EXPECT_TRUE(talks(bystander.connect(at), worker)) << "the listener was harmed";
}

}  // namespace headway::test
