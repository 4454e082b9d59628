// What the tests of the verbs transport share: devices, connected workers, and the guest's faults.
#pragma once

#include "support/adapters.hpp"
#include "support/build.hpp"
#include "support/log_record.hpp"
#include "support/messaging.hpp"
#include "support/payload.hpp"
#include "support/process.hpp"
#include "support/waiting.hpp"

#include <headway/headway.hpp>

#include <gmock/gmock.h>

#include <functional>
#include <future>
#include <string>

namespace headway::test {

using namespace std::chrono_literals;

// Settings that allow only verbs, and only on `device`.
Settings settings_for(const std::string& device);

// The two halves of connecting over loopback. They check the transport.
std::string listen(Worker& worker);
Peer join(Worker& worker, const std::string& at, std::string_view transport = "verbs");
Peer admit(Worker& worker, std::string_view transport = "verbs");

// Both ends of a connection within this process.
struct Link {
  Peer out;   // The side that connected.
  Peer back;  // The side that listened.
};
// Connects `from` to a new port of `to`.
Link link(Worker& from, Worker& to, std::string_view transport = "verbs");

// Sends `size` bytes each way, and checks them.
void exchange(const Link& link, std::size_t size);

// Two connected workers in this process. The near one connected.
struct Pair {
  Pair() : Pair(settings_for(near_device()), settings_for(far_device())) {}
  Pair(const Settings& near_settings, const Settings& far_settings);

  void exchange(std::size_t size) const { test::exchange({to_far, to_near}, size); }

  Worker near;
  Worker far;
  Peer to_far;
  Peer to_near;
};

// One process's half of a connected pair.
struct Side {
  Process& other;
  Worker worker;
  Peer peer{};

  // Both sides call this. On return, all that the other sent before it has reached this worker.
  void sync() const;
};

// Skips unless this machine has both devices.
class Verbs : public testing::Test {
 protected:
  using Script = std::function<void(Side&)>;

  void SetUp() override;

  // Runs `here` in this process with `near`, and `there` in a child with `far`, on connected
  // workers. The child runs the test from its top, so make the guards below inside `here`.
  void pair(const Script& here, const Script& there) const;

  Settings near = settings_for(near_device());
  Settings far = settings_for(far_device());
};

// Skips outside the guest of tools/rdma-guest. Only these tests may change devices and links.
// `near` is rxe0 and `far` is rxe1.
class Guest : public Verbs {
 protected:
  void SetUp() override;
};

// Also skips unless the guest has siw0, which both `near` and `far` then name.
class Siw : public Guest {
 protected:
  void SetUp() override;
};

// Each guard changes the guest while it lives. They throw anywhere else.

// Takes veth0 down, and with it the ports of both rxe0 and rxe1. If a connection of rxe0 ends
// meanwhile, the kernel can make no more there until a `Removal` has replaced the device.
class LinkDown {
 public:
  LinkDown();
  LinkDown(const LinkDown&) = delete;
  LinkDown& operator=(const LinkDown&) = delete;
  ~LinkDown();
};

// Drops `percent` of the packets in each direction between rxe0 and rxe1.
class PacketLoss {
 public:
  explicit PacketLoss(int percent);
  PacketLoss(const PacketLoss&) = delete;
  PacketLoss& operator=(const PacketLoss&) = delete;
  ~PacketLoss();

  // How many have been dropped so far.
  [[nodiscard]] static long dropped();
};

// Delays each packet on loopback, which carries siw0's connections to itself.
class LoopbackDelay {
 public:
  explicit LoopbackDelay(std::chrono::milliseconds delay);
  LoopbackDelay(const LoopbackDelay&) = delete;
  LoopbackDelay& operator=(const LoopbackDelay&) = delete;
  ~LoopbackDelay();
};

// Starts `rdma link delete`, which blocks until every process has closed the device. Declare the
// guard before the workers, so that they are gone when it puts the device back.
class Removal {
 public:
  // `device` is rxe0, rxe1 or siw0.
  explicit Removal(std::string device);
  Removal(const Removal&) = delete;
  Removal& operator=(const Removal&) = delete;
  ~Removal();

  void start();
  // Whether the deletion ends within `patience`.
  [[nodiscard]] testing::AssertionResult finishes() const;
  // Adds the device again. Throws if the deletion does not finish.
  void restore();

 private:
  std::string device_;
  std::shared_future<void> deletion_;
};

// Whether the kernel lists `device`.
bool has_device(const std::string& device);

// What `rdma ARGUMENTS` prints. Throws if it fails.
std::string rdma_tool(const std::string& arguments);

}  // namespace headway::test
