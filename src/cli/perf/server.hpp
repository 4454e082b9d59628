#pragma once

#include <headway/worker.hpp>

#include <future>

namespace headway::cli::perf {

// Runs what the first peer to arrive asks for. Later ones would spoil its figures, and are refused.
class Server {
 public:
  // Make this before `worker` listens.
  explicit Server(Worker& worker);

  Peer await_client() { return client_.get(); }

  // Returns when the client has finished. If anything fails, tells the client and throws.
  void serve();

 private:
  Worker& worker_;
  std::shared_future<Peer> client_;
};

}  // namespace headway::cli::perf
