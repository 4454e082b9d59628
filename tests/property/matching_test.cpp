// Plays random histories on a real worker and on the model, and compares them after each step.
// The seed is fixed; RC_PARAMS="seed=7 max_success=1000" tries others.
#include "property/matching_model.hpp"
#include "support/messaging.hpp"
#include "support/waiting.hpp"

#include <headway/headway.hpp>

#include <rapidcheck.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <deque>
#include <ostream>

namespace headway::test {
namespace {

constexpr std::size_t sources = 3;

// More masks than the worker keeps indexes for.
constexpr std::array<Tag, 9> masks{exact_tag.bits, 0xff, 0x0f,          0xf0,        ~Tag{1},
                                   ~Tag{0xf},      0x55, Tag{1} << 63U, any_tag.bits};

// Each differs from another in just one part.
constexpr std::array<Route, 6> routes{
    {{0, 0, 0}, {0, 1, 0}, {0, 0, 1}, {1, 0, 0}, {1, 1, 0}, {0xffff, 1, 0}}};

enum class Action { send, receive, probe, claim, try_probe, try_claim, cancel, withdraw };

struct Step {
  Action action = Action::send;
  std::size_t source = 0;
  bool any_source = false;
  Tag tag = 0;
  Tag mask = exact_tag.bits;
  bool synchronous = false;
  std::size_t victim = 0;  // Which entry to cancel or withdraw, modulo their number.
  Route route{};
};

std::ostream& operator<<(std::ostream& out, const Step& step) {
  constexpr std::array names{"send",      "receive",   "probe",  "claim",
                             "try_probe", "try_claim", "cancel", "withdraw"};
  return out << "\n  " << names.at(static_cast<std::size_t>(step.action)) << " source "
             << step.source << (step.any_source ? " or any" : "") << std::hex << " tag " << step.tag
             << " mask " << step.mask << std::dec << (step.synchronous ? " synchronous" : "")
             << " victim " << step.victim << " mailbox " << step.route.mailbox << " from "
             << step.route.from << " to " << step.route.to;
}

class Table {
 public:
  Table() {
    const Inbox<Peer> arrived;
    receiver_.on_peer_arrived(arrived);
    const std::string at = receiver_.listen("127.0.0.1:0");
    for (std::size_t source = 0; source < sources; ++source) {
      outward_.at(source) = sender_.connect(at);
      inward_.at(source) = arrived.take();
      outward_.at(source).connected().get();
    }
  }

  void play(const Step& step) {
    switch (step.action) {
      case Action::send: send(step); break;
      case Action::receive: post(step, Kind::receive); break;
      case Action::probe: post(step, Kind::probe); break;
      case Action::claim: post(step, Kind::claim); break;
      case Action::try_probe: look(step, Kind::probe); break;
      case Action::try_claim: look(step, Kind::claim); break;
      case Action::cancel: cancel(step.victim); break;
      case Action::withdraw: withdraw(step.victim); break;
    }
  }

  // Nothing else has matched, and the messages that are left come out oldest first.
  void finish() {
    while (!model_.posted.empty()) cancel(0);
    while (!model_.waiting.empty()) {
      post({.any_source = true, .mask = any_tag.bits, .route = model_.waiting.front().route},
           Kind::receive);
    }
    for (const Route route : routes) {
      RC_ASSERT_FALSE(receiver_.try_probe(0, any_tag, route).has_value());
    }
  }

 private:
  struct Sent {
    std::uint64_t word = 0;
    bool synchronous = false;
    Request request{};
  };
  struct Posted {
    std::uint64_t word = ~0ULL;
    Message message{};
    Request request{};
  };

  void send(const Step& step) {
    const Arrival message{sent_.size(), step.source, step.tag, step.route};
    Sent& sent = sent_.emplace_back(Sent{message.id, step.synchronous});
    sent.request =
        outward_.at(step.source)
            .send(one(sent.word), step.tag,
                  {.immediate = message.id, .synchronous = step.synchronous, .route = step.route});
    for (const Posting& posting : model_.arrive(message)) expect_match(posting, message);
    settle(step.source);
  }

  Posting describe(const Step& step, Kind kind) {
    posted_.emplace_back();
    return {
        posted_.size() - 1, kind,      step.any_source ? std::nullopt : std::optional(step.source),
        step.tag,           step.mask, step.route};
  }

  template <class Call>
  auto on_source(const Step& step, Call call) {
    return step.any_source ? call(receiver_) : call(inward_.at(step.source));
  }

  void post(const Step& step, Kind kind) {
    const Posting posting = describe(step, kind);
    Posted& posted = posted_.back();
    const ReceiveOptions options{.mask = step.mask, .route = step.route};
    posted.request = on_source(step, [&](auto& source) {
      if (kind == Kind::probe) return source.probe(step.tag, options);
      if (kind == Kind::claim) return source.claim(posted.message, step.tag, options);
      return source.receive(one(posted.word), step.tag, options);
    });
    if (const std::optional<Arrival> message = model_.post(posting)) {
      expect_match(posting, *message);
    } else {
      RC_ASSERT_FALSE(posted.request.test());
    }
  }

  void look(const Step& step, Kind kind) {
    const Posting posting = describe(step, kind);
    const std::optional<Completion> seen = on_source(step, [&](auto& source) {
      return kind == Kind::probe
                 ? source.try_probe(step.tag, step.mask, step.route)
                 : source.try_claim(posted_.back().message, step.tag, step.mask, step.route);
    });
    const std::optional<Arrival> message = model_.search(posting);
    RC_ASSERT(seen.has_value() == message.has_value());
    if (seen && message) expect_result(posting, *seen, *message);
  }

  void cancel(std::size_t victim) {
    if (model_.posted.empty()) return;
    const auto posting = model_.posted.begin() + std::ptrdiff_t(victim % model_.posted.size());
    const Request& request = posted_.at(posting->id).request;
    request.cancel();
    RC_ASSERT(request.wait().error == make_error_code(Errc::cancelled));
    model_.posted.erase(posting);
  }

  void withdraw(std::size_t victim) {
    if (model_.waiting.empty()) return;
    const auto place = model_.waiting.begin() + std::ptrdiff_t(victim % model_.waiting.size());
    const Arrival message = *place;
    const Sent& sent = sent_.at(message.id);
    if (!sent.synchronous) return;
    sent.request.cancel();
    RC_ASSERT(sent.request.wait().error == make_error_code(Errc::cancelled));
    model_.waiting.erase(place);
    settle(message.source);
  }

  // Waits for the last frame from `source` to take effect, so that the order of arrival is known.
  void settle(std::size_t source) {
    const Deadline limit = patience;
    while (inward_.at(source).statistics().unreceived_messages != model_.waiting_from(source)) {
      RC_ASSERT(Deadline::Clock::now() < limit.time());
      sender_.progress();
      receiver_.progress();
    }
  }

  // Polls both workers from this thread, so that no step waits for a background thread.
  Completion await(const Request& request) {
    const Deadline limit = patience;
    while (!request.test()) {
      RC_ASSERT(Deadline::Clock::now() < limit.time());
      sender_.progress();
    }
    return request.wait();
  }

  void expect_match(const Posting& posting, const Arrival& message) {
    expect_result(posting, await(posted_.at(posting.id).request), message);
  }

  void expect_result(const Posting& posting, const Completion& done, const Arrival& message) {
    RC_ASSERT(done.error == success);
    RC_ASSERT(done.immediate.value_or(~0ULL) == message.id);
    RC_ASSERT(done.tag == message.tag);
    RC_ASSERT(done.route == message.route);
    RC_ASSERT(done.source == inward_.at(message.source));
    if (posting.kind == Kind::probe) return;

    Posted& posted = posted_.at(posting.id);
    if (posting.kind == Kind::claim) {
      RC_ASSERT(await(posted.message.receive(one(posted.word))).error == success);
    }
    RC_ASSERT(posted.word == message.id);
  }

  Worker receiver_{Settings{}};
  Worker sender_{Settings{}};
  std::array<Peer, sources> inward_;
  std::array<Peer, sources> outward_;
  std::deque<Sent> sent_;
  std::deque<Posted> posted_;
  MatchingModel model_;
};

// The proportions of one stretch of a history.
struct Mix {
  std::size_t length;
  std::size_t sends;
  std::size_t receives;
};

template <class Value>
rc::Gen<Value> below(Value limit) {
  return rc::gen::resize(rc::kNominalSize, rc::gen::inRange<Value>(0, limit));
}

rc::Gen<std::vector<Step>> steps(Mix mix, Tag tags, std::size_t usable_masks,
                                 std::size_t usable_routes) {
  const auto action = rc::gen::weightedElement<Action>({{mix.sends, Action::send},
                                                        {mix.receives, Action::receive},
                                                        {1, Action::probe},
                                                        {1, Action::claim},
                                                        {1, Action::try_probe},
                                                        {1, Action::try_claim},
                                                        {1, Action::cancel},
                                                        {1, Action::withdraw}});
  // The lowest bit of the choice goes to the top, to exercise both ends of a tag.
  const auto tag = rc::gen::map(below(tags), [](Tag bits) { return std::rotr(bits, 1); });
  const auto mask = rc::gen::map(below(usable_masks), [](std::size_t i) { return masks.at(i); });
  const auto route = rc::gen::map(below(usable_routes), [](std::size_t i) { return routes.at(i); });
  const auto step = rc::gen::build<Step>(
      rc::gen::set(&Step::action, action), rc::gen::set(&Step::source, below(sources)),
      rc::gen::set(&Step::any_source), rc::gen::set(&Step::tag, tag),
      rc::gen::set(&Step::mask, mask), rc::gen::set(&Step::synchronous),
      rc::gen::set(&Step::victim, below<std::size_t>(1000)), rc::gen::set(&Step::route, route));
  return rc::gen::resize(static_cast<int>(mix.length), rc::gen::container<std::vector<Step>>(step));
}

// Checks histories made of one stretch for each of `mixes`.
bool agrees_with_the_model(const std::vector<Mix>& mixes, Tag tags, std::size_t usable_masks,
                           std::size_t usable_routes = 1) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there are no threads yet.
  setenv("RC_PARAMS", "seed=1 max_success=40", 0);
  return rc::check([&] {
    std::vector<std::vector<Step>> history;
    history.reserve(mixes.size());
    for (const Mix& mix : mixes) history.push_back(*steps(mix, tags, usable_masks, usable_routes));
    Table table;
    for (const std::vector<Step>& stretch : history) {
      for (const Step& step : stretch) table.play(step);
    }
    table.finish();
  });
}

TEST(MatchingProperty, FewTagsThatOftenCollide) {
  EXPECT_TRUE(agrees_with_the_model({{300, 6, 4}}, 6, masks.size()));
}

TEST(MatchingProperty, LongQueuesOfReceivesUnderManyMasks) {
  EXPECT_TRUE(agrees_with_the_model({{400, 1, 30}, {400, 30, 5}, {200, 6, 6}}, 512, 7));
}

TEST(MatchingProperty, LongQueuesOfMessagesUnderManyMasks) {
  EXPECT_TRUE(
      agrees_with_the_model({{400, 80, 1}, {300, 10, 10}, {200, 1, 20}}, 512, masks.size()));
}

TEST(MatchingProperty, BothQueuesLongUnderFewMasks) {
  EXPECT_TRUE(agrees_with_the_model({{900, 20, 20}}, 256, 2));
}

// With few tags, the indexes chain together what only a route tells apart.
TEST(MatchingProperty, FewTagsOnManyRoutes) {
  EXPECT_TRUE(
      agrees_with_the_model({{200, 1, 30}, {300, 30, 2}, {100, 6, 6}}, 8, 2, routes.size()));
}

}  // namespace
}  // namespace headway::test
