// A worker on an engine of the program's own.
#include "conformance/exchange.hpp"
#include "conformance/fixture.hpp"
#include "conformance/threads.hpp"

namespace headway::test {
namespace {

using PrivateEngine = Conformance;
INSTANTIATE_TEST_SUITE_P(, PrivateEngine, testing::ValuesIn(routes()),
                         testing::PrintToStringParamName());

TEST_P(PrivateEngine, ItDoesAllOfTheWorkersBackgroundWork) {
  const BusyEngine busy(Engine::shared());
  const Engine engine(settings);
  Worker worker(settings, engine);
  const auto exchange_with = [](Peer peer) {
    Exchange exchange(peer);
    exchange.send();
    EXPECT_TRUE(exchange.arrives());
    exchange.finish();
  };
  if (const Process* parent = Process::parent()) {
    const Peer peer = join(worker, parent->hear());
    exchange_with(peer);
    parent->hear();
    peer.send({}, 1).get();
    return;
  }
  const Process child = Process::spawn();
  child.tell(listen(worker));
  exchange_with(admit(worker));
  const Inbox<bool> on_its_thread;
  worker.receive({}, 1).then([=](const Completion&) { on_its_thread(engine.is_this_thread()); });
  child.tell();
  EXPECT_TRUE(on_its_thread.take());
}

TEST_P(PrivateEngine, ItsWorkerKeepsItGoingAndNeedsNoSharedOne) {
  Worker worker(settings, Engine(settings));
  const Peer self = worker.connect(worker.address());
  Exchange exchange(self);
  exchange.send();
  EXPECT_TRUE(exchange.arrives());
  exchange.finish();
  EXPECT_TRUE(eventually([] { return !Engine::shared().running(); }));
}

TEST(PrivateEngineAlone, ItCannotBeStoppedUntilItsLastWorkerHasGone) {
  const Engine engine;
  {
    Worker worker(engine);
    { const Worker another(engine); }
    EXPECT_EQ(error_of([&] { engine.stop(); }).code(), Errc::in_use);
    EXPECT_EQ(error_of([&] { engine.stop_without_waiting(); }).code(), Errc::in_use);
    const Inbox<Completion> ended;
    worker.receive({}, 1, {.deadline = 5ms}).then(ended);
    EXPECT_EQ(ended.take().error, Errc::timed_out);
  }
  engine.stop();
  EXPECT_FALSE(engine.running());
}

TEST(PrivateEngineAlone, AStoppedOneIsRefusedUntilItStartsAgain) {
  const Engine engine;
  engine.stop();
  EXPECT_EQ(error_of([&] { return Worker(engine); }).code(), Errc::engine_stopped);
  engine.start();
  EXPECT_TRUE(Worker(engine).statistics().engine.running);
  EXPECT_NO_THROW(engine.stop()) << "the refused worker must not count as a user";
}

TEST(PrivateEngineAlone, ACallbackMayDestroyTheWorkerThatAloneKeepsIt) {
  const std::size_t before = open_descriptors();
  Worker worker{Engine()};
  const Inbox<bool> destroyed;
  {
    const Stall stall(worker);
    worker.receive({}, 1, {.deadline = 0s}).then([&worker, destroyed](const Completion&) {
      { const Worker doomed(std::move(worker)); }
      destroyed(true);
    });
  }
  destroyed.take();
  EXPECT_TRUE(eventually([&] { return open_descriptors() <= before; }));
}

}  // namespace
}  // namespace headway::test
