// Heat spreads over a grid that wraps round, and each rank has a strip of its rows. In each step a
// rank puts its edges into its neighbours' halos, and computes its interior while they travel.
#include <headway/headway.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <iostream>
#include <span>
#include <vector>

constexpr std::size_t width = 256, rows = 32, steps = 50;
constexpr headway::Tag join_tag = 1, place_tag = 2, from_above_tag = 3, from_below_tag = 4;

using Row = std::array<double, width>;
using Strip = std::array<Row, rows + 2>;  // The first and last rows are the halos.

struct Member {
  headway::Address address;
  headway::RemoteRegion strips;
};

struct Place {
  std::size_t rank = 0, ranks = 0;
  Member above, below;
};

void require(bool condition, const std::string& complaint) {
  if (!condition) throw std::runtime_error(complaint);
}

Row first_heat(std::size_t y) {
  Row row{};
  for (std::size_t x = 0; x < width; ++x) row[x] = static_cast<double>((x * x + y * 7919) % 1009);
  return row;
}

Row stencil(const Row& above, const Row& row, const Row& below) {
  Row next{};
  for (std::size_t x = 0; x < width; ++x) {
    next[x] = (above[x] + below[x] + row[(x + width - 1) % width] + row[(x + 1) % width]) / 4;
  }
  return next;
}

// There are two strips, the present and the next. A neighbour is at most one step ahead, since it
// needs our edge, so it never writes the halo that we are reading.
const Strip& compute(const Place& place, headway::Peer above, headway::Peer below,
                     std::span<Strip> strips) {
  for (std::size_t y = 0; y < rows; ++y) strips[0][y + 1] = first_heat(place.rank * rows + y);

  for (std::size_t step = 0; step < steps; ++step) {
    const Strip& now = strips[step % 2];
    Strip& next = strips[(step + 1) % 2];
    const std::size_t top_halo = step % 2 * sizeof(Strip);
    const std::size_t bottom_halo = top_halo + (rows + 1) * sizeof(Row);
    // A notification is an empty message that arrives only after the data.
    const std::array exchange{
        above.receive({}, from_above_tag), below.receive({}, from_below_tag),
        above.put(now[1], place.above.strips, bottom_halo, {.notify = {{from_below_tag}}}),
        below.put(now[rows], place.below.strips, top_halo, {.notify = {{from_above_tag}}})};

    const auto update = [&](std::size_t y) { next[y] = stencil(now[y - 1], now[y], now[y + 1]); };
    for (std::size_t y = 2; y < rows; ++y) update(y);
    for (const headway::Request& request : exchange) request.get();
    update(1);
    update(rows);
  }
  return strips[steps % 2];
}

std::vector<Row> compute_serially(std::size_t height) {
  std::vector<Row> now(height);
  std::vector<Row> next(height);
  for (std::size_t y = 0; y < height; ++y) now[y] = first_heat(y);
  for (std::size_t step = 0; step < steps; ++step, now.swap(next)) {
    for (std::size_t y = 0; y < height; ++y) {
      next[y] = stencil(now[(y + height - 1) % height], now[y], now[(y + 1) % height]);
    }
  }
  return now;
}

// These two stand in for a launcher: rank 0 tells the others who their neighbours are.
Place lead(headway::Worker& worker, Member self, const char* address, const std::string& count) {
  std::size_t ranks = 0;
  const char* const end = count.data() + count.size();
  require(std::from_chars(count.data(), end, ranks).ptr == end && ranks >= 1 && ranks <= 1000,
          '"' + count + "\" is not a number from 1 to 1000");
  std::cout << "Listening on " << worker.listen(address) << '\n' << std::flush;
  std::vector<Member> members(ranks, self);
  std::vector<headway::Peer> peers(ranks);
  for (std::size_t rank = 1; rank < ranks; ++rank) {
    peers[rank] = worker.receive(std::span(&members[rank], 1), join_tag).get().source;
  }
  for (std::size_t rank = 1; rank < ranks; ++rank) {
    const Place place{rank, ranks, members[rank - 1], members[(rank + 1) % ranks]};
    peers[rank].send(std::span(&place, 1), place_tag).get();
  }
  return {0, ranks, members.back(), members[1 % ranks]};
}

Place join(headway::Worker& worker, Member self, const char* address) {
  const headway::Peer leader = worker.connect(address);
  leader.send(std::span(&self, 1), join_tag).get();
  Place place;
  leader.receive(std::span(&place, 1), place_tag).get();
  return place;
}

int main(int argc, char** argv) try {
  const std::string role = argc > 1 ? argv[1] : "";
  require((role == "lead" && argc == 4) || (role == "join" && argc == 3),
          "usage: halo lead HOST:PORT RANKS | join HOST:PORT");
  headway::Worker worker;
  const headway::Region region =
      worker.allocate(2 * sizeof(Strip), {.rights = headway::Rights::write});
  const Member self{worker.address(), region.description()};
  const Place place =
      role == "lead" ? lead(worker, self, argv[2], argv[3]) : join(worker, self, argv[2]);
  const headway::Peer above = worker.connect(place.above.address);
  const headway::Peer below = worker.connect(place.below.address);

  const Strip& strip = compute(place, above, below, region.as<Strip>());
  const std::vector<Row> whole = compute_serially(place.ranks * rows);
  require(std::ranges::equal(std::span(strip).subspan(1, rows),
                             std::span(whole).subspan(place.rank * rows, rows)),
          "the strip differs from the serial computation");
  std::cout << "rank " << place.rank << " of " << place.ranks << " matches the serial computation"
            << " after " << steps << " steps over " << above.transport() << '\n';
} catch (const std::exception& error) {
  std::cerr << "halo: " << error.what() << '\n';
  return 1;
}
