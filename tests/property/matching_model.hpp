// Matching as the interface defines it: two lists, each searched from its oldest entry.
#pragma once

#include <headway/options.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

namespace headway::test {

enum class Kind { receive, probe, claim };

struct Arrival {
  std::size_t id = 0;
  std::size_t source = 0;
  Tag tag = 0;
  Route route{};
};

struct Posting {
  std::size_t id = 0;
  Kind kind = Kind::receive;
  std::optional<std::size_t> source;
  Tag tag = 0;
  Tag mask = exact_tag.bits;
  Route route{};

  [[nodiscard]] bool accepts(const Arrival& message) const {
    return route.mailbox == message.route.mailbox && ((tag ^ message.tag) & mask) == 0 &&
           (!source || (*source == message.source && route.from == message.route.from));
  }
};

struct MatchingModel {
  std::vector<Posting> posted;
  std::vector<Arrival> waiting;

  // The oldest message that `posting` accepts. Only a probe leaves it in place.
  std::optional<Arrival> search(const Posting& posting) {
    const auto found =
        std::ranges::find_if(waiting, [&](const Arrival& one) { return posting.accepts(one); });
    if (found == waiting.end()) return std::nullopt;
    const Arrival message = *found;
    if (posting.kind != Kind::probe) waiting.erase(found);
    return message;
  }

  std::optional<Arrival> post(const Posting& posting) {
    const std::optional<Arrival> message = search(posting);
    if (!message) posted.push_back(posting);
    return message;
  }

  // The postings that `message` completes: each probe up to the first posting that takes it.
  std::vector<Posting> arrive(const Arrival& message) {
    std::vector<Posting> completed;
    for (auto posting = posted.begin(); posting != posted.end();) {
      if (!posting->accepts(message)) {
        ++posting;
        continue;
      }
      completed.push_back(*posting);
      posting = posted.erase(posting);
      if (completed.back().kind != Kind::probe) return completed;
    }
    waiting.push_back(message);
    return completed;
  }

  [[nodiscard]] std::size_t waiting_from(std::size_t source) const {
    return static_cast<std::size_t>(std::ranges::count(waiting, source, &Arrival::source));
  }
};

}  // namespace headway::test
