// An echo server inside a libuv loop. Headway moves data in the background, but its callbacks run
// on the loop's thread, so they share state with the loop's other handlers and need no lock.
#include <headway/headway.hpp>

#include <uv.h>

#include <array>
#include <iostream>
#include <string>
#include <thread>

constexpr headway::Tag tag = 1;

struct Server {
  std::array<char, 64> buffer{};
  int served = 0;
  headway::Worker worker;
  headway::Notifier notifier{worker};

  void serve_next() {
    worker.receive(buffer, tag).then([this](const headway::Completion& got) {
      if (got.error == headway::Errc::closed) return;
      if (got.error) return serve_next();
      ++served;
      const std::string_view text(buffer.data(), got.size);
      std::cout << "echoed " << text << '\n';
      got.source.send(text, tag).then([this](const headway::Completion&) { serve_next(); });
    });
  }
};

void run_client(const std::string& address) {
  headway::Worker worker;
  const headway::Peer server = worker.connect(address);
  for (const std::string_view word : {"one", "two", "three"}) {
    std::string echo(word.size(), ' ');
    server.send(word, tag).get();
    server.receive(echo, tag).get();
    if (echo != word) std::cerr << word << " came back as " << echo << '\n';
  }
}

int main() {
  uv_loop_t* const loop = uv_default_loop();
  Server server;
  loop->data = &server;

  // This is all that joins the two: when the descriptor is readable, take what is due.
  uv_poll_t news;
  uv_poll_init(loop, &news, server.notifier.descriptor());
  uv_poll_start(&news, UV_READABLE, [](uv_poll_t* handle, int /*status*/, int /*events*/) {
    static_cast<Server*>(handle->loop->data)->notifier.take();
  });

  const uv_timer_cb report = [](uv_timer_t* handle) {
    std::cout << "tick: served " << static_cast<Server*>(handle->loop->data)->served << " so far\n";
  };
  uv_timer_t tick;
  uv_timer_init(loop, &tick);
  uv_timer_start(&tick, report, 0, 100);

  // The loop ends once it has no handles.
  server.worker.on_peer_lost([&](headway::Peer, const headway::Error&) {
    uv_close(reinterpret_cast<uv_handle_t*>(&news), nullptr);
    uv_close(reinterpret_cast<uv_handle_t*>(&tick), nullptr);
  });
  server.serve_next();

  const std::jthread client(run_client, server.worker.listen("127.0.0.1:0"));
  uv_run(loop, UV_RUN_DEFAULT);
  std::cout << "served " << server.served << " in all\n";
  return uv_loop_close(loop);
}
