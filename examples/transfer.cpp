// Moves a file to a process that is busy computing.
#include <headway/headway.hpp>

#include <sodium.h>

#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>

using Clock = std::chrono::steady_clock;
using Checksum = std::array<unsigned char, crypto_generichash_BYTES>;
constexpr headway::Tag checksum_tag = 1, file_tag = 2;

void require(bool condition, const std::string& complaint) {
  if (!condition) throw std::runtime_error(complaint);
}

Checksum checksum(const std::vector<char>& data) {
  Checksum sum{};
  const auto* bytes = reinterpret_cast<const unsigned char*>(data.data());
  crypto_generichash(sum.data(), sum.size(), bytes, data.size(), nullptr, 0);
  return sum;
}

void send_file(const std::string& address, const std::string& path) {
  std::vector<char> data(std::filesystem::file_size(path));
  std::ifstream file(path, std::ios::binary);
  require(file.read(data.data(), std::ssize(data)).good(), "cannot read " + path);
  const Checksum sum = checksum(data);

  headway::Worker worker;
  const headway::Peer peer = worker.connect(address);
  peer.send(sum, checksum_tag).get();
  peer.send(data, file_tag, {.synchronous = true}).get();
}

void receive_file(const std::string& address, const std::string& path) {
  headway::Worker worker;
  std::cout << "Listening on " << worker.listen(address) << '\n' << std::flush;
  Checksum expected{};
  const headway::Peer peer = worker.receive(expected, checksum_tag).get().source;
  std::vector<char> data(peer.probe(file_tag).get().size);

  std::atomic<bool> arrived = false;
  std::string failure;
  const Clock::time_point start = Clock::now();
  peer.receive(data, file_tag).then([&](const headway::Completion& got) {
    failure = got.message();
    arrived = true;
  });
  // Stands in for real work. It never calls Headway, and the file arrives all the same.
  for (std::vector<char> work(1024); !arrived;) checksum(work);
  const std::chrono::duration<double, std::milli> time = Clock::now() - start;

  require(failure.empty(), failure);
  require(checksum(data) == expected, "the checksum is wrong");
  std::ofstream file(path, std::ios::binary);
  require(file.write(data.data(), std::ssize(data)).flush().good(), "cannot write " + path);
  std::cout << data.size() << " bytes came over " << peer.transport() << " in " << time.count()
            << " ms while the receiver computed; the BLAKE2b checksum matches\n";
}

int main(int argc, char** argv) try {
  const std::string role = argc == 4 ? argv[1] : "";
  require(role == "send" || role == "receive", "usage: transfer send|receive HOST:PORT FILE");
  require(sodium_init() >= 0, "cannot start libsodium");
  (role == "send" ? send_file : receive_file)(argv[2], argv[3]);
} catch (const std::exception& error) {
  std::cerr << "transfer: " << error.what() << '\n';
  return 1;
}
