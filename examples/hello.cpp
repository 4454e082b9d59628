#include <headway/headway.hpp>

#include <array>
#include <iostream>
#include <string_view>

int main() {
  // Two workers in one process, to be brief. They could as well be on two hosts.
  headway::Worker server;
  headway::Worker client;
  const headway::Peer peer = client.connect(server.listen("127.0.0.1:0"));

  const headway::Tag tag = 1;
  std::array<char, 64> buffer{};
  const headway::Request arrival = server.receive(buffer, tag);
  peer.send(std::string_view("hello"), tag).get();

  // The program could compute here: the message arrives with no further call.
  const headway::Completion got = arrival.get();
  std::cout << std::string_view(buffer.data(), got.size) << " over " << peer.transport() << '\n';
}
