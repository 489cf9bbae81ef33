#pragma once

#include <functional>
#include <mutex>
#include <thread>

#include "base/handles.hpp"

namespace kerntop {

struct Tick {
  uint64_t number = 0;  // from 1
  int64_t monotonic_ns = 0;
  int64_t wall_ns = 0;
  bool last = false;
};

// The one clock that all collectors tick on. It keeps time whatever the rest of the program waits for.
class Clock {
 public:
  // `on_tick` runs with the clock locked, so it must only signal.
  Clock(int64_t interval_ns, std::function<void()> on_tick)
      : interval_ns_(interval_ns), on_tick_(std::move(on_tick)) {}
  Clock(const Clock&) = delete;
  Clock& operator=(const Clock&) = delete;
  ~Clock();

  // Ticks now, then every interval, and for the last time after `duration_ns` unless that is 0.
  void start(int64_t duration_ns);
  // An extra tick. Returns its number, or the last one's if that has been.
  uint64_t tick_now(bool last);
  void set_interval(int64_t interval_ns);
  Tick latest();

 private:
  void run();
  void issue(bool last);

  std::mutex mutex_;
  int64_t interval_ns_;
  int64_t due_ns_ = 0;
  int64_t end_ns_ = INT64_MAX;
  Tick latest_;
  std::function<void()> on_tick_;
  Wakeup changed_;
  std::thread thread_;
};

}  // namespace kerntop
