#pragma once

#include <cstdint>

namespace kerntop {

struct Tick {
  uint64_t number = 0;  // from 1
  int64_t monotonic_ns = 0;
  int64_t wall_ns = 0;
  bool last = false;
};

// When the ticks that end intervals are due. All its times are monotonic, and it reads no clock itself.
class Clock {
 public:
  struct Pace {
    int64_t interval_ns = 0;
    int64_t first_interval_ns = 0;  // 0 for the same as the others
    int64_t duration_ns = 0;        // 0 for no end
  };

  Clock(const Pace& pace, int64_t start_ns);

  [[nodiscard]] int64_t due_ns() const { return due_ns_ < end_ns_ ? due_ns_ : end_ns_; }
  // Takes the tick that is due, and says whether it is the last.
  bool advance(int64_t now_ns);
  void set_interval(int64_t interval_ns);

 private:
  int64_t interval_ns_;
  int64_t due_ns_;
  int64_t end_ns_;
};

}  // namespace kerntop
