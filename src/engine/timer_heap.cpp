#include "engine/timer_heap.hpp"

namespace headway::engine {

void TimerHeap::reserve(std::size_t members) {
  if (members > members_.capacity()) members_.reserve(2 * members);
}

void TimerHeap::insert(Member& member) noexcept {
  member.heap = this;
  members_.push_back(&member);
  settle(member, members_.size() - 1);
}

void TimerHeap::erase(Member& member) noexcept {
  member.heap = nullptr;
  Member& last = *members_.back();
  members_.pop_back();
  if (&last != &member) settle(last, member.place);
}

// Moves `hole` up or down to where `member` belongs, and puts it there.
void TimerHeap::settle(Member& member, std::size_t hole) noexcept {
  const auto fill_from = [&](std::size_t place) {
    members_[hole] = members_[place];
    members_[hole]->place = hole;
    hole = place;
  };
  while (hole > 0 && member.due < members_[(hole - 1) / 2]->due) fill_from((hole - 1) / 2);
  for (std::size_t child = 2 * hole + 1; child < members_.size(); child = 2 * hole + 1) {
    if (child + 1 < members_.size() && members_[child + 1]->due < members_[child]->due) ++child;
    if (member.due <= members_[child]->due) break;
    fill_from(child);
  }
  members_[hole] = &member;
  member.place = hole;
}

}  // namespace headway::engine
