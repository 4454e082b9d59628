#include "perf/server.hpp"

#include <headway/headway.hpp>

#include <memory>
#include <string_view>

#include "perf/plan.hpp"
#include "perf/workloads.hpp"

namespace headway::cli::perf {
namespace {

// An empty message in place of a step ends the run.
void answer_steps(Peer client) {
  Workload workload(client);
  for (;;) {
    StepWords words{};
    if (client.receive(words, step_tag).get().size == 0) return;
    workload.prepare(decode(words));
    client.send({}, verdict_tag).get();
    workload.answer();
    client.send({}, verdict_tag).get();
  }
}

}  // namespace

Server::Server(Worker& worker) {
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
    answer_steps(client);
  } catch (const std::exception& error) {
    const std::string_view reason = std::string_view(error.what()).substr(0, longest_verdict);
    // It may be the client that failed, so this is worth only a moment.
    client.send(reason, verdict_tag, {.deadline = std::chrono::seconds(1)}).wait();
    throw;
  }
}

}  // namespace headway::cli::perf
