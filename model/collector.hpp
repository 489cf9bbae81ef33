#pragma once

#include "base/units.hpp"
#include "model/builder.hpp"

namespace kerntop {

// How often a collector that nothing wakes should look between ticks. On a busy machine, each wake-up costs
// the workload more than the look does.
inline int64_t poll_period_ns(int64_t interval_ns) {
  return std::clamp(interval_ns / 4, kSecond / 4, kSecond);
}

// The source of one tab. Its constructor attaches, or throws Failure with the reason and the remedy.
// All calls come from one thread of its own.
class Collector {
 public:
  Collector() = default;
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  virtual ~Collector() = default;

  // Between ticks, poll() is called whenever wake_fd() is readable, and after patience_ns() otherwise.
  [[nodiscard]] virtual int wake_fd() const { return -1; }
  [[nodiscard]] virtual int64_t patience_ns() const { return -1; }
  virtual void poll() {}

  // Adds all that has happened since the last call, and returns the time that this reaches: the tick's,
  // as a rule. What the first call adds is thrown away.
  virtual int64_t take(int64_t tick_ns, SnapshotBuilder& into) = 0;
  // Estimated time in the hooks that come and go with this collector, since the last call. See in_turns().
  virtual int64_t take_hook_ns() { return 0; }
};

}  // namespace kerntop
