#pragma once

#include <array>

#include "bpf/tasks/thread_clock.h"
#include "model/histogram.hpp"
#include "model/label.hpp"
#include "model/spec.hpp"

namespace kerntop {

// What one thread did in one interval.
struct ThreadTimes {
  Task task;
  Value threads = 1;
  std::array<Value, TIME_KINDS> time_ns{};
  std::array<Value, CPU_STALLS> cpu_stall_ns{};  // parts of time_ns[TIME_RUN]
  std::array<Value, SWITCH_KINDS> switches{};
  Value max_runnable_ns = 0;
  Histogram latency;
  Value system_ns = 0;  // a part of time_ns[TIME_RUN]
  bool kernel_thread = false;
  // The stretch that it was in when it was read, and how long that had lasted, at least.
  uint32_t latest_kind = TIME_SLEEP;
  Value unbroken_ns = 0;

  void add(const ThreadTimes& other);
};

// A thread that did nothing but sleep, as most do. It takes a third of the memory of its ThreadTimes.
struct SleptThread {
  Task task;
  Value slept_ns = 0;
};

// Turns readings of a thread's running totals into intervals. A reading is taken a little after its
// tick, so what lies beyond the tick is held back for the next interval and the times add up exactly.
class ThreadLedger {
 public:
  ThreadTimes settle(const thread_sample& sample, int64_t tick_ns);
  // In place of a reading, for a thread that has slept since before its last one. Returns how long.
  Value sleep_until(int64_t tick_ns);

 private:
  // What has been handed out so far.
  struct Booked {
    std::array<Value, TIME_KINDS> time_ns{};
    std::array<Value, CPU_STALLS> cpu_stall_ns{};
    std::array<uint32_t, SWITCH_KINDS> switches{};
    std::array<uint32_t, LATENCY_SLOTS> latency{};

    bool operator==(const Booked&) const = default;
  };

  [[nodiscard]] Booked booked() const;
  void keep(Booked booked);
  Value system_part(const thread_sample& sample, Value run_ns);

  uint64_t first_ns_ = 0;
  int64_t settled_ns_ = 0;
  uint64_t user_ticks_ns_ = 0;
  uint64_t system_ticks_ns_ = 0;
  Value slept_ns_ = 0;
  std::unique_ptr<Booked> all_but_sleep_;  // null for a thread that has only slept, as most have
};

}  // namespace kerntop
