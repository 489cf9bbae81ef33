#include "engine/clock.hpp"

#include <algorithm>
#include <utility>

namespace kerntop {

Clock::Clock(const Pace& pace, int64_t start_ns)
    : interval_ns_(pace.interval_ns),
      due_ns_(start_ns +
              (pace.first_interval_ns != 0 ? std::min(pace.first_interval_ns, interval_ns_) : interval_ns_)),
      end_ns_(pace.duration_ns != 0 ? start_ns + pace.duration_ns : INT64_MAX) {}

bool Clock::advance(int64_t now_ns) {
  // Ticks that were slept through are not made up for, and no sliver of an interval follows them.
  due_ns_ = now_ns - due_ns_ > interval_ns_ / 2 ? now_ns + interval_ns_ : due_ns_ + interval_ns_;
  return now_ns >= end_ns_;
}

void Clock::set_interval(int64_t interval_ns) {
  due_ns_ += interval_ns - std::exchange(interval_ns_, interval_ns);
}

}  // namespace kerntop
