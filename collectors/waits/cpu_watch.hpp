#pragma once

#include <optional>

#include "base/flat_map.hpp"
#include "base/units.hpp"

namespace kerntop {

// Tells which threads use all the CPU time that they can get, by comparing them from tick to tick.
class CpuWatch {
 public:
  // `demand_ns` is all that the thread has spent on a CPU or waiting for one. If it is at a full CPU, this
  // returns when it was last seen not to be, or 0 for never.
  std::optional<int64_t> judge(uint64_t key, int64_t demand_ns, int64_t now_ns);
  void forget_old(int64_t now_ns);

 private:
  struct Thread {
    int64_t demand_ns = 0;
    int64_t seen_ns = 0;
    int64_t at_ease_ns = 0;
    bool is_full = false;
  };

  FlatMap<Thread> threads_;
  int64_t last_tick_ns_ = 0;
};

}  // namespace kerntop
