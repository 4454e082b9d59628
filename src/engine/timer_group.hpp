#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/timer.hpp"

namespace headway::engine {

struct InStep;

// Runs each of many handlers once in a period, spread over the period's steps, on one timer. Any
// thread may use it. It outlives its members.
class TimerGroup {
 public:
  class Member : public Event, public base::ListNode<InStep> {
   public:
    // Its first run comes within a period. Throws bad_alloc.
    Member(TimerGroup& group, std::string_view name, Handler handler);
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    ~Member() {
      leave();
      retire(Wait::yes);
    }

    // It is not reported again. This comes before `retire`.
    void leave() noexcept;

   private:
    TimerGroup& group_;
    std::size_t step_ = 0;
  };

  TimerGroup(Context& context, base::Duration period, std::size_t steps, Pace pace);

 private:
  struct Step {
    base::IntrusiveList<Member, InStep> members;
    std::size_t count = 0;
  };

  // With the engine locked.
  [[nodiscard]] std::size_t emptiest_step() const noexcept;
  [[nodiscard]] base::Time next_time(std::size_t step, base::Time after) const noexcept;
  [[nodiscard]] base::Time next_time(base::Time after) const noexcept;
  FilteredTimer::Postponement report_members(base::Time now) noexcept;
  void schedule() noexcept;

  Context& context_;
  base::Duration period_;
  Pace pace_;
  std::vector<Step> steps_;
  std::size_t members_ = 0;
  base::Time reported_until_;
  FilteredTimer timer_;
};

}  // namespace headway::engine
