// A user whose RLIMIT_MEMLOCK is small. The child is that user, and the parent has no limit.
#include "verbs/transfer.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace headway::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

// More than any limit here allows.
constexpr std::size_t locked_size = 1_MiB + 64_KiB;

void limit_locked_memory(std::size_t bytes) {
  const rlimit limit{bytes, 1_MiB};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
}

// Both sides call this. Each sends, puts and gets, so the limited side has every role.
void move_each_way(Worker& worker, Peer peer) {
  const Bytes memory(locked_size);
  const Region region = worker.register_buffer(memory);
  give(peer, region);
  const RemoteRegion theirs = take(peer);
  const Bytes out = pattern(locked_size, 1);
  const Bytes in(locked_size);
  const Request received = peer.receive(in, 1);
  EXPECT_EQ(outcome(peer.send(out, 1)).error, success);
  EXPECT_EQ(outcome(received).error, success);
  EXPECT_TRUE(holds(in, 1));

  wipe(in);
  EXPECT_EQ(outcome(peer.put(out, theirs, 0)).error, success);
  EXPECT_EQ(outcome(peer.get(in, theirs, 0)).error, success);
  EXPECT_TRUE(holds(in, 1));
  peer.send({}, 2).get();
  EXPECT_EQ(outcome(peer.receive({}, 2)).error, success);
  EXPECT_TRUE(holds(memory, 1));
  EXPECT_EQ(peer.statistics().zero_copy_bytes, 0U);
}

class LockedMemory : public Verbs {
 protected:
  void SetUp() override {
    Verbs::SetUp();
    if (!may_change_user()) GTEST_SKIP() << "only root can become another user";
    near.allow_strangers = far.allow_strangers = true;
    far.log_sink = log;
    near.log_level = LogLevel::error;
  }

  // Runs `limited` in the child, with the address at which `serve`'s worker listens.
  void run(const std::function<void(const std::string&)>& limited,
           const std::function<void(Worker&)>& serve) const {
    if (Process* parent = Process::parent()) {
      limit_locked_memory(1_MiB);
      become_another_user();
      limited(parent->hear());
      return;
    }
    Worker worker(near);
    Process child = Process::spawn();
    child.tell(listen(worker));
    serve(worker);
  }

  void expect_copying(const std::string& at) const {
    Worker worker(far);
    move_each_way(worker, join(worker, at));
    const std::string warnings = log.at(LogLevel::warning);
    EXPECT_THAT(warnings, HasSubstr("RLIMIT_MEMLOCK"));
    EXPECT_EQ(std::ranges::count(warnings, '\n'), 1) << warnings;
  }

  static void serve_copying(Worker& worker) { move_each_way(worker, admit(worker)); }

  LogRecord log;
};

TEST_F(LockedMemory, DataIsCopiedWithOneWarningUnderAMebibyte) {
  run([&](const std::string& at) { expect_copying(at); }, serve_copying);
}

TEST_F(LockedMemory, TheLeastThatConnectsCarriesEverything) {
  run(
      [&](const std::string& at) {
        Settings quiet = far;
        quiet.log_level = LogLevel::off;
        std::size_t fails = 64_KiB;
        std::size_t connects = 1_MiB;
        while (connects - fails > 4_KiB) {
          const std::size_t middle = (fails + connects) / 8_KiB * 4_KiB;
          limit_locked_memory(middle);
          Worker worker(quiet);
          const Completion end = outcome(worker.connect(at).connected());
          if (end.error) {
            EXPECT_THAT(end.message(), HasSubstr("RLIMIT_MEMLOCK"));
          }
          (end.error ? fails : connects) = middle;
        }
        limit_locked_memory(connects);
        SCOPED_TRACE(testing::Message() << "with a limit of " << connects);
        expect_copying(at);
      },
      serve_copying);
}

TEST_F(LockedMemory, TooLittleIsRefusedByNameAndLeavesTcp) {
  near.transports = {"verbs", "tcp"};
  run(
      [&](const std::string& at) {
        limit_locked_memory(64_KiB);
        const auto explains = AllOf(HasSubstr("RLIMIT_MEMLOCK"), ContainsRegex("64 KiB|65536"),
                                    ContainsRegex("need.* [0-9]+|[0-9]+.* need"));
        Worker only_verbs(far);
        const Error error = error_of([&] { only_verbs.connect(at).connected().get(); });
        EXPECT_EQ(error.code(), Errc::no_transport);
        EXPECT_THAT(error.what(), explains);

        far.transports = near.transports;
        Worker either(far);
        const Peer peer = join(either, at, "tcp");
        EXPECT_THAT(peer.statistics().refused_transports, testing::Contains(explains));
        move_each_way(either, peer);
      },
      [](Worker& worker) { move_each_way(worker, admit(worker, "tcp")); });
}

}  // namespace
}  // namespace headway::test
