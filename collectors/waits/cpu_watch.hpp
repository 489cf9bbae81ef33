#pragma once

#include <optional>

#include "base/flat_map.hpp"
#include "base/units.hpp"

namespace kerntop {

// Tells which threads use all the CPU time that they can get, by comparing them from tick to tick.
class CpuWatch {
 public:
  // A thread's totals.
  struct Times {
    int64_t demand_ns = 0;  // on a CPU, or waiting for one
    int64_t user_ns = 0;
    int64_t system_ns = 0;
  };
  struct Load {
    int64_t at_ease_ns = 0;      // when it was last seen to have time to spare, or 0
    bool only_computes = false;  // so it serves nobody meanwhile
  };

  // Nothing unless the thread is at a full CPU.
  std::optional<Load> judge(uint64_t key, const Times& times, int64_t now_ns);
  void forget_old(int64_t now_ns);

 private:
  struct Thread {
    Times times;
    int64_t seen_ns = 0;
    Load load;
    bool is_full = false;
    bool is_light = false;
  };

  FlatMap<Thread> threads_;
  int64_t last_tick_ns_ = 0;
};

}  // namespace kerntop
