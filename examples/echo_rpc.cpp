// An echo service with coroutines: each call is a task on both sides, all on one thread.
#include <headway/headway.hpp>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <iostream>
#include <random>
#include <span>
#include <vector>

constexpr headway::HandlerId echo_id = 1;
constexpr std::size_t largest_payload = std::size_t{64} << 20U;

void require(bool condition, const std::string& complaint) {
  if (!condition) throw std::runtime_error(complaint);
}

std::size_t parse_count(const std::string& text) {
  std::size_t count = 0;
  const char* const end = text.data() + text.size();
  require(std::from_chars(text.data(), end, count).ptr == end && count > 0,
          '"' + text + "\" is not a positive number");
  return count;
}

// A large payload is still at the caller, so it costs nothing to refuse. A message that is dropped
// with no reply is declined. A caller's failure ends only its own task.
headway::Task<> echo(headway::ActiveMessage call, std::size_t& answered) {
  if (call.size() > largest_payload) co_return;
  std::vector<std::byte> payload(call.size());
  const headway::Completion got = co_await call.receive(payload);
  if (got.error) co_return;
  ++answered;  // Needs no lock: tasks run only on the scheduler's thread.
  co_await call.reply(payload);
}

headway::Task<> wait_for(headway::Request request) { co_await request; }

void serve(const std::string& address, std::size_t clients) {
  std::size_t answered = 0;
  headway::Worker worker;
  headway::Counter gone(worker);
  headway::Scheduler scheduler;
  worker.on_active(echo_id, [&](headway::ActiveMessage& call) {
    scheduler.spawn(echo(std::move(call), answered));
  });
  worker.on_peer_lost([&](headway::Peer, const headway::Error&) { gone.increment(); });
  std::cout << "Listening on " << worker.listen(address) << '\n' << std::flush;

  scheduler.run(wait_for(gone.reached(clients)));
  worker.close().wait();  // Ends the callbacks before what they use is destroyed.
  std::cout << "answered " << answered << " calls\n";
}

headway::Task<> check_echo(headway::Peer server, std::size_t size) {
  std::vector<std::uint8_t> question(size);
  std::vector<std::uint8_t> answer(size);
  std::ranges::generate(question, std::minstd_rand(std::random_device{}()));
  const headway::Completion got = co_await server.call(echo_id, {}, question, answer);
  const std::string what = "the echo of " + std::to_string(size) + " bytes";
  require(!got.error, what + " failed: " + got.message());
  require(got.size == size && answer == question, what + " is wrong");
  std::cout << what << " came over " << server.transport() << '\n';
}

// All the calls are in flight at once, so a small one need not wait for a large one.
void call(const std::string& address, std::span<char*> arguments) {
  std::vector<std::size_t> sizes;
  for (const char* argument : arguments) sizes.push_back(headway::parse_size(argument));
  headway::Worker worker;
  const headway::Peer server = worker.connect(address);
  headway::Scheduler scheduler;
  for (const std::size_t size : sizes) scheduler.spawn(check_echo(server, size));
  scheduler.run();
}

int main(int argc, char** argv) try {
  const std::string role = argc >= 4 ? argv[1] : "";
  require(role == "call" || (role == "serve" && argc == 4),
          "usage: echo_rpc serve HOST:PORT CLIENTS | call HOST:PORT SIZE...");
  if (role == "serve") {
    serve(argv[2], parse_count(argv[3]));
  } else {
    call(argv[2], {argv + 3, argv + argc});
  }
} catch (const std::exception& error) {
  std::cerr << "echo_rpc: " << error.what() << '\n';
  return 1;
}
