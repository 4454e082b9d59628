// The one-sided and active-message workloads, written once for every library. bench/README.md gives
// the method.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "one_sided/command.hpp"
#include "support/clock.hpp"
#include "support/pair.hpp"
#include "support/pair_workload.hpp"
#include "support/payload.hpp"
#include "support/statistics.hpp"

namespace bench::one_sided {

enum class Direction { put, get };

// The caller's memory, and its place in the other side's region, in bytes.
struct Piece {
  std::span<Word> words;
  std::size_t offset = 0;
};

// A connection to the other side, and to one region there. An operation lives in a `Request` that
// the caller owns and may reuse once it has ended; one that takes none ends by the next `flush`.
// Failures are thrown.
template <class Link>
concept Backend =
    requires(Link link, typename Link::Request request, typename Link::Region region,
             typename Link::Batch batch, std::span<Word> words, Word word, std::size_t bytes) {
      requires std::constructible_from<Link, Side&, const std::string&>;
      { link.register_memory(words) } -> std::same_as<typename Link::Region>;
      { link.allocate(bytes) } -> std::same_as<typename Link::Region>;
      { region.allocated() } -> std::same_as<std::span<Word>>;
      link.aim(region.description(), true);
      link.put(request, words, bytes);
      link.put(words, bytes);
      link.get(request, words, bytes);
      link.fetch_add(request, word, word, bytes);
      requires std::constructible_from<typename Link::Batch, Direction, std::span<const Piece>>;
      link.post(batch);
      link.finish(batch);
      link.send_active(word);
      link.wait(request);
      link.flush();
      link.progress();
      { Link::put_needs_flush } -> std::convertible_to<bool>;
      { link.identity() } -> std::same_as<Identity>;
    };

// Both sides call the same member, once. The leader is the initiator, and its figures count.
template <Backend Link>
class Workloads {
 public:
  Workloads(Link& link, Side& side, const Command& command)
      : link_(link), side_(side), command_(command) {}

  Figures put() {
    share(words_bytes);
    Request request;
    Word word = 0;
    Figures figures = time_each([&](std::uint64_t number) {
      word = word_at(number, 0);
      link_.put(request, {&word, 1}, offset_of(number));
      if constexpr (Link::put_needs_flush) link_.flush();
      link_.wait(request);
    });
    check_latest_puts();
    return figures;
  }

  Figures get() {
    share(words_bytes);
    stamp(own_, 0);
    meet();
    Request request;
    Word word = 0;
    return time_each([&](std::uint64_t number) {
      link_.get(request, {&word, 1}, offset_of(number));
      link_.wait(request);
      require_intact(word == word_at(0, number % words));
    });
  }

  Figures fetch_add() {
    share(words_bytes);
    Request request;
    const Word one = 1;
    Word previous = ~Word{0};
    Figures figures = time_each([&](std::uint64_t number) {
      link_.fetch_add(request, previous, one, 0);
      link_.wait(request);
      require_intact(previous == number);
    });
    const std::uint64_t additions = leaders_count();
    if (!side_.leads()) require_intact(own_[0] == additions);
    return figures;
  }

  Figures flags() {
    share(words_bytes);
    Word word = 0;
    const auto raise = [&](Word value) {
      word = value;  // The other side has answered the last put, so that has no more use for it.
      link_.put({&word, 1}, 0);
    };
    const auto await = [this, flag = std::atomic_ref<Word>(own_[0]),
                        polls = !command_.mapped()](Word value) {
      while (flag.load(std::memory_order_acquire) != value) {
        if (polls) link_.progress();
      }
    };
    Figures figures = time_round_trips(
        link_, side_, command_,
        [&](std::span<std::uint64_t> stamps) {
          for (std::uint64_t& time : stamps) {
            raise(++count_);
            time = ticks();
            await(~count_);
          }
        },
        [&](std::size_t trips) {
          for (std::size_t trip = 0; trip < trips; ++trip) {
            await(++count_);
            raise(~count_);
          }
        });
    link_.flush();
    return figures;
  }

  Figures put_rate() {
    share(words_bytes);
    const Buffers buffers(1, words_bytes);
    const auto run = [this, source = buffers[0]](std::size_t windows) {
      if (!side_.leads()) return;
      std::uint64_t number = count_;
      for (std::size_t window = 0; window < windows; ++window) {
        for (std::size_t slot = 0; slot < words; ++slot) {
          source[slot] = word_at(number++, 0);
          link_.put({&source[slot], 1}, slot * sizeof(Word));
        }
        link_.flush();
      }
      count_ = number;
    };
    const std::size_t windows = calibrate(link_, side_, command_.seconds(), run);
    const double start = now();
    run(windows);
    const double seconds = now() - start;
    check_latest_puts();
    return {{"million_per_s", static_cast<double>(windows * words) / seconds / 1e6}};
  }

  Figures stream(Direction direction) {
    const Layout layout(*this, command_.window, command_.size, 1, 1);
    std::vector<Request> requests(command_.window);
    const auto window = [&](std::size_t stride) {
      return transfer(direction, layout.pieces, stride, [&] {
        const double start = now();
        for (std::size_t slot = 0; slot < requests.size(); ++slot) {
          const auto& [buffer, offset] = layout.pieces[slot];
          if (direction == Direction::put) link_.put(requests[slot], buffer, offset);
          if (direction == Direction::get) link_.get(requests[slot], buffer, offset);
        }
        if (direction == Direction::put && Link::put_needs_flush) link_.flush();
        for (Request& request : requests) link_.wait(request);
        return now() - start;
      });
    };
    window(sizeof(Word));
    window(command_.stride);
    double bytes = 0;
    double seconds = 0;
    while (seconds < command_.seconds()) {
      seconds += window(command_.stride);
      bytes += static_cast<double>(command_.window * command_.size);
    }
    window(sizeof(Word));
    return {{"gigabytes_per_s", bytes / seconds / 1e9}};
  }

  Figures batch(Direction direction) {
    constexpr std::size_t posts = 5;
    // With two different primes for steps, no two pieces are neighbours on both sides.
    const Layout layout(*this, 20'000, command_.piece, 7919, 104'729);
    typename Link::Batch batch(direction, layout.pieces);
    std::vector<double> whole;
    const auto post = [&](std::size_t stride) {
      return transfer(direction, layout.pieces, stride, [&] {
        const double start = now();
        link_.post(batch);
        const double held = now() - start;
        link_.finish(batch);
        whole.push_back(now() - start);
        return held;
      });
    };
    const double first = post(sizeof(Word));
    std::vector<double> held(posts);
    std::ranges::generate(held, [&] { return post(command_.stride); });
    if (!side_.leads()) return {};
    return {{"post_ms", median(held) * 1e3},
            {"first_post_ms", first * 1e3},
            {"transfer_ms", median(whole) * 1e3}};
  }

  Figures busy_get() {
    share(words_bytes);
    std::vector<double> times;
    const auto gets = static_cast<std::size_t>(std::ceil(command_.seconds() / busy_seconds));
    for (std::size_t number = 0; number < gets; ++number) {
      if (side_.leads()) {
        times.push_back(get_from_busy_target(number));
      } else {
        be_busy(number);
      }
      meet();
    }
    if (!side_.leads()) return {};
    return {{"get_ms", median(times) * 1e3}, {"slowest_ms", std::ranges::max(times) * 1e3}};
  }

  Figures active() {
    link_.on_active(*this);
    meet();
    const auto ping = [this](std::span<std::uint64_t> stamps) {
      for (std::uint64_t& time : stamps) {
        const Word last = answer_.load(std::memory_order_relaxed);
        link_.send_active(++outgoing_);
        time = ticks();
        while (answer_.load(std::memory_order_acquire) == last) link_.progress();
        require_intact(answer_.load(std::memory_order_relaxed) == ~outgoing_);
      }
    };
    return time_round_trips(link_, side_, command_, ping, only_poll);
  }

  // The handler of active messages. It may run on a thread of the library's.
  void handle(Word word) {
    if (side_.leads()) return answer_.store(word, std::memory_order_release);
    outgoing_ = ~word;
    link_.send_active(outgoing_);
  }

 private:
  using Request = typename Link::Request;

  // The 8-byte accesses go round this many words.
  static constexpr std::size_t words = 256;
  static constexpr std::size_t words_bytes = words * sizeof(Word);
  static constexpr double busy_seconds = 10e-3;

  // The target returns at once to its next meeting, and polls there.
  static void only_poll(std::size_t /*steps*/) {}

  static std::size_t offset_of(std::uint64_t number) { return number % words * sizeof(Word); }

  // Shares a region of `count` slots. Piece n is slot `n * local_step` of the leader's own buffer
  // and slot `n * remote_step` of the target's region, and each side has its view of it.
  struct Layout {
    Layout(Workloads& workloads, std::size_t count, std::size_t bytes, std::size_t local_step,
           std::size_t remote_step)
        : local(workloads.side_.leads() ? count : 0, bytes) {
      const bool leads = workloads.side_.leads();
      workloads.share(leads ? words_bytes : count * bytes);
      for (std::size_t index = 0; index < count; ++index) {
        const std::size_t offset = index * remote_step % count * bytes;
        pieces.push_back({leads
                              ? local[index * local_step % count]
                              : workloads.own_.subspan(offset / sizeof(Word), bytes / sizeof(Word)),
                          offset});
      }
    }

    Buffers local;
    std::vector<Piece> pieces;
  };

  void meet() { meet_polling(link_, side_); }

  // Each side opens `bytes` of zeroes to the other, and reads from the other's, so that no workload
  // pays for a connection or a mapping that is made on first use.
  void share(std::size_t bytes) {
    if (command_.allocated != 0) {
      own_ = region_.emplace(link_.allocate(bytes)).allocated().first(bytes / sizeof(Word));
    } else {
      own_ = ordinary_.emplace(1, bytes)[0];
      region_.emplace(link_.register_memory(own_));
    }
    std::ranges::fill(own_, 0);
    link_.aim(side_.exchange(region_->description()), command_.mapped());
    Request request;
    Word word = 1;
    link_.get(request, {&word, 1}, 0);
    link_.wait(request);
    link_.flush();
    require_intact(word == 0);
    meet();
  }

  // The median time of `access(number)`. A load or store is far quicker than the clock, so those
  // are timed by the thousand.
  template <class Access>
  Figures time_each(Access access) {
    const std::size_t together = command_.mapped() ? 1000 : 1;
    const auto lead = [&](std::span<std::uint64_t> stamps) {
      std::uint64_t number = count_;
      for (std::uint64_t& time : stamps) {
        time = ticks();
        for (const std::uint64_t end = number + together; number < end; ++number) access(number);
      }
      count_ = number;
    };
    const std::vector<double> times = time_steps(link_, side_, command_.seconds(),
                                                 command_.mapped() ? 16 : words, lead, only_poll);
    if (!side_.leads()) return {};
    const double each = median(times) / static_cast<double>(together);
    return {{"each_us", each * 1e6}, {"each_ns", each * 1e9}};
  }

  // Waits until the leader has finished, and gives its `count_`.
  std::uint64_t leaders_count() {
    meet();
    const std::uint64_t others = std::stoull(side_.exchange(std::to_string(count_)));
    return side_.leads() ? count_ : others;
  }

  void check_latest_puts() {
    const std::uint64_t count = leaders_count();
    if (side_.leads()) return;
    for (std::uint64_t number = count - words; number < count; ++number) {
      require_intact(own_[number % words] == word_at(number, 0));
    }
  }

  // One side writes fresh contents into `pieces`, the leader's `move()` moves them while the target
  // polls, and the other side checks them. Gives both sides what `move` returned.
  template <class Move>
  double transfer(Direction direction, std::span<const Piece> pieces, std::size_t stride_bytes,
                  Move move) {
    const bool writes = side_.leads() == (direction == Direction::put);
    const std::size_t stride = stride_bytes / sizeof(Word);
    const std::uint64_t first = count_;
    count_ += pieces.size();
    for (std::size_t index = 0; writes && index < pieces.size(); ++index) {
      stamp(pieces[index].words, first + index, stride);
    }
    meet();
    meet();  // Both have polled since they were last busy.
    const double result = side_.leads() ? move() : 0;
    meet();
    const double others = side_.exchange(result);
    for (std::size_t index = 0; !writes && index < pieces.size(); ++index) {
      require_intact(is_stamped(pieces[index].words, first + index, stride));
    }
    return side_.leads() ? result : others;
  }

  void poll_for(double seconds) {
    for (const double end = now() + seconds; now() < end;) link_.progress();
  }

  double get_from_busy_target(std::uint64_t number) {
    Request request;
    Word word = 0;
    meet();
    poll_for(busy_seconds);
    const double start = now();
    link_.get(request, {&word, 1}, 0);
    link_.wait(request);
    const double seconds = now() - start;
    side_.arrive();
    require_intact(word == word_at(number, 0));
    return seconds;
  }

  // Computes until the leader has its answer, or has waited as long again as before it asked.
  void be_busy(std::uint64_t number) {
    own_[0] = word_at(number, 0);
    poll_for(1e-3);
    side_.meet();
    side_.arrive();
    for (const double end = now() + 2 * busy_seconds; !side_.met() && now() < end;) {
    }
  }

  Link& link_;
  Side& side_;
  const Command& command_;
  std::optional<Buffers> ordinary_;
  std::optional<typename Link::Region> region_;
  std::span<Word> own_;
  std::uint64_t count_ = 0;  // Of accesses so far. It numbers their contents.
  Word outgoing_ = 0;        // An active message may borrow it until it is answered.
  std::atomic<Word> answer_ = 0;
};

}  // namespace bench::one_sided
