#include "perf/server.hpp"

#include <headway/headway.hpp>

#include <memory>
#include <string_view>

#include "perf/active.hpp"
#include "perf/one_sided.hpp"
#include "perf/plan.hpp"
#include "perf/side.hpp"
#include "perf/tagged.hpp"

namespace headway::cli::perf {
namespace {

// An empty message in place of a step ends the run.
void answer_steps(Worker& worker, Peer client) {
  Side side(client);
  Target target(worker, client);
  const auto responder = std::make_shared<Responder>(worker, client);
  for (;;) {
    StepWords words{};
    if (client.receive(words, step_tag).get().size == 0) return;
    const Step step = decode(words);
    client.send({}, verdict_tag).get();
    switch (step.test) {
      case Test::latency: answer_latency(side.prepare(step)); break;
      case Test::rate:
      case Test::bandwidth: answer_stream(side.prepare(step)); break;
      case Test::overlap: answer_overlap(side.prepare(step)); break;
      case Test::put:
      case Test::get:
      case Test::fetch_add: target.answer(step); break;
      case Test::active: responder->answer(step); break;
    }
    client.send({}, verdict_tag).get();
  }
}

}  // namespace

Server::Server(Worker& worker) : worker_(worker) {
  auto first = std::make_shared<std::promise<Peer>>();
  client_ = first->get_future();
  worker.on_peer_arrived([first](Peer peer) mutable {
    static constexpr std::string_view busy = "it is busy with another client";
    if (first) {
      std::exchange(first, nullptr)->set_value(peer);
    } else {
      peer.send(busy, verdict_tag).detach();
    }
  });
}

void Server::serve() {
  const Peer client = await_client();
  try {
    answer_steps(worker_, client);
  } catch (const std::exception& error) {
    const std::string_view reason = std::string_view(error.what()).substr(0, longest_verdict);
    // It may be the client that failed, so this is worth only a moment.
    client.send(reason, verdict_tag, {.deadline = std::chrono::seconds(1)}).wait();
    throw;
  }
}

}  // namespace headway::cli::perf
