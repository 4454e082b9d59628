// Each call that sets something up fails in turn. Both sides are in this process, so the calls of
// both take their turn.
#include "verbs/traffic.hpp"

#include <functional>

namespace headway::test {
namespace {

using testing::HasSubstr;
using Calls = std::map<std::string, std::size_t>;

Calls calls_made_by(const std::function<void()>& action) {
  Calls before = strict::set_up_calls();
  action();
  Calls made;
  for (const auto& [name, count] : strict::set_up_calls()) {
    if (count > before[name]) made[name] = count - before[name];
  }
  return made;
}

// Runs `attempt` once for each of the calls whose name begins with `prefix`. It returns whether the
// fault struck: how often a call is made can depend on timing, but the first must.
void for_each_call(const Calls& calls, std::string_view prefix,
                   const std::function<bool(const strict::CallFault&)>& attempt) {
  for (const auto& [name, count] : calls) {
    if (!name.starts_with(prefix)) continue;
    for (std::size_t skip = 0; skip < count && !testing::Test::HasFailure(); ++skip) {
      SCOPED_TRACE(name + " fails at call " + std::to_string(skip + 1));
      bool struck = false;
      ASSERT_NO_THROW(struck = attempt({.name = name, .skip = skip}));
      EXPECT_TRUE(struck || skip > 0);
    }
  }
}

class SetUpFails : public Verbs {
 protected:
  // Returns the transport.
  std::string connect_new_workers() const {
    Worker from(or_tcp(near));
    Worker to(or_tcp(far));
    const Link made = link_anyhow(from, to, listen(to));
    exchange(made, 100);
    EXPECT_EQ(made.out.transport(), made.back.transport());
    if (made.out.transport() == "tcp") {
      EXPECT_THAT(refusals(made), HasSubstr("verbs: "));
    }
    return std::string(made.out.transport());
  }

  void fail_while_connecting(std::string_view prefix) const {
    const Calls calls = calls_made_by([&] { EXPECT_EQ(connect_new_workers(), "verbs"); });
    ASSERT_TRUE(nothing_is_left());
    const std::size_t descriptors = open_descriptors();
    std::size_t fallbacks = 0;
    for_each_call(calls, prefix, [&](const strict::CallFault& fault) {
      const strict::FailingCall failing(fault);
      if (connect_new_workers() == "tcp") ++fallbacks;
      EXPECT_TRUE(nothing_is_left());
      EXPECT_TRUE(eventually([&] { return open_descriptors() <= descriptors; }));
      return failing.failures() > 0;
    });
    EXPECT_GT(fallbacks, 0);
  }

  // `transfer` is the first use of a lane on each of many connections.
  void fail_while_transferring(const std::function<void(const Link&, Worker&)>& transfer) const {
    {
      Worker from(near);
      Worker to(far);
      const std::string at = listen(to);
      const Link first = link_anyhow(from, to, at);
      const Calls calls = calls_made_by([&] { transfer(first, to); });
      ASSERT_TRUE(calls.contains("ibv_create_qp") && calls.contains("ibv_reg_mr"));
      for_each_call(calls, "", [&](const strict::CallFault& fault) {
        const Link made = link_anyhow(from, to, at);
        const strict::FailingCall failing(fault);
        transfer(made, to);
        exchange(made, 100);
        made.out.close().get();
        return failing.failures() > 0;
      });
    }
    EXPECT_TRUE(nothing_is_left());
  }
};

TEST_F(SetUpFails, InVerbsAndTheConnectionIsStillMade) { fail_while_connecting("ibv_"); }

TEST_F(SetUpFails, InTheManagerAndTheConnectionIsStillMade) { fail_while_connecting("rdma_"); }

TEST_F(SetUpFails, ForALargeMessageWhichStillArrives) {
  fail_while_transferring([](const Link& made, Worker& /*listener*/) {
    const Bytes out = pattern(large, 1);
    const Bytes in(large);
    const Request received = made.back.receive(in, 1, {.deadline = patience});
    made.out.send(out, 1, {.deadline = patience}).get();
    received.get();
    EXPECT_TRUE(holds(in, 1));
  });
}

TEST_F(SetUpFails, ForAPutAndAGetWhichStillWork) {
  fail_while_transferring(
      [](const Link& made, Worker& listener) { put_and_get(made.out, listener, large); });
}

TEST_F(SetUpFails, WithNoOtherTransportAndTheErrorGivesTheCause) {
  for (const char* call : {"ibv_alloc_pd", "ibv_create_cq", "ibv_create_qp", "rdma_connect"}) {
    SCOPED_TRACE(call);
    Worker from(near);
    Worker to(far);
    const std::string at = listen(to);
    {
      const strict::FailingCall failing({.name = call, .times = SIZE_MAX, .error = EMLINK});
      const Error error = error_of([&] { from.connect(at).connected().get(); });
      EXPECT_EQ(error.code(), Errc::no_transport);
      EXPECT_THAT(error.what(), HasSubstr(std::system_category().message(EMLINK)));
    }
    exchange(link_anyhow(from, to, at), 100);  // The failure is not held against the device.
  }
  EXPECT_TRUE(nothing_is_left());
}

}  // namespace
}  // namespace headway::test
