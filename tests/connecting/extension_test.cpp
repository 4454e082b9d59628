// The number that an address may carry for the program.
#include "connecting/fixture.hpp"
#include "connecting/wire.hpp"

namespace headway::test {
namespace {

// An address as docs/wire-format.md lays it out, with hosts of 4 or 16 bytes. Nothing connects to
// it.
std::string spell(const std::vector<std::string>& hosts, std::uint32_t extension = 0) {
  std::uint64_t families = 1U << hosts.size();
  std::string room;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    if (hosts[i].size() == 16) families |= 1U << i;
    room += hosts[i];
  }
  room.resize(32);
  if (extension != 0) room.replace(28, 4, little_endian(extension, 4));
  std::string bytes = little_endian(extension != 0 ? 129 : 1, 1) + little_endian(families, 1) +
                      "ppnnn" + '\0' + "identity" + std::string(16, 's') + room;
  unsigned check = 0xff;
  for (const char byte : bytes) {
    check ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) check = (check << 1U) ^ (check >= 0x80 ? 0x107U : 0U);
  }
  bytes[7] = static_cast<char>(check);
  return bytes;
}

Address parse(const std::string& bytes) {
  return Address::from_bytes(std::as_bytes(std::span(bytes)));
}

// A different host for each digit, which is its IP version.
std::vector<std::string> hosts_of(std::string_view versions) {
  std::vector<std::string> hosts;
  char filler = 'a';
  for (const char version : versions) hosts.emplace_back(version == '6' ? 16U : 4U, filler++);
  return hosts;
}

TEST(AddressExtension, ItSurvivesBytesAndTextAndCanBeReplaced) {
  const Address plain = Worker(local()).address();
  EXPECT_EQ(plain.extension(), 0U);
  for (const std::uint32_t number : {1U, 0x0100'0000U, 0xffff'ffffU}) {
    const Address extended = plain.with_extension(number);
    EXPECT_NE(extended, plain);
    EXPECT_EQ(Address::from_bytes(extended.bytes()).extension(), number);
    EXPECT_EQ(Address::from_string(extended.to_string()), extended);
    EXPECT_EQ(extended.with_extension(2), plain.with_extension(2));
    EXPECT_EQ(extended.with_extension(0), plain);
  }
}

TEST(AddressExtension, ItLeadsToTheSamePeer) {
  Worker server(local());
  Worker client(local());
  const Peer peer = client.connect(server.address().with_extension(1));
  EXPECT_TRUE(talks(peer, server));
  EXPECT_EQ(client.connect(server.address().with_extension(2)), peer);
  EXPECT_EQ(client.connect(server.address()), peer);
}

TEST(AddressExtension, ItDisplacesOnlyTheLastHostOfAFullAddress) {
  constexpr std::uint32_t number = 0x0102'0304;
  for (const auto& [before, after] : {std::pair<const char*, const char*>{"", ""},
                                      {"4444444", "4444444"},
                                      {"4446", "4446"},
                                      {"44446", "4444"},
                                      {"64444", "6444"},
                                      {"66", "6"}}) {
    SCOPED_TRACE(before);
    const Address plain = parse(spell(hosts_of(before)));
    EXPECT_EQ(plain.extension(), 0U);
    EXPECT_EQ(plain.with_extension(0), plain);
    const Address extended = plain.with_extension(number);
    EXPECT_EQ(extended.to_string(), parse(spell(hosts_of(after), number)).to_string());
    EXPECT_EQ(extended.extension(), number);
  }
}

TEST(AddressExtension, AnEmptyOrDamagedAddressIsRefused) {
  EXPECT_EQ(Address().extension(), 0U);
  EXPECT_EQ(error_of([] { return Address().with_extension(1); }).code(), Errc::bad_address);
  EXPECT_EQ(error_of([] { return parse(spell(hosts_of("66"), 1)); }).code(), Errc::bad_address)
      << "its hosts run into its extension";
  for (const std::size_t at : {0U, 60U, 63U}) {
    std::string damaged = spell(hosts_of("4"), 1);
    damaged[at] = static_cast<char>(damaged[at] ^ '\x80');
    EXPECT_EQ(error_of([&] { return parse(damaged); }).code(), Errc::bad_address) << at;
  }
}

}  // namespace
}  // namespace headway::test
