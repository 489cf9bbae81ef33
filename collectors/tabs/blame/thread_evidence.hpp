#pragma once

#include "bpf/sched/sched_evidence.h"
#include "bpf/tasks/thread_clock.h"
#include "collectors/tabs/blame/wait_words.hpp"

namespace kerntop {

// What the samples of one thread's waits came to in one interval. Only the weights' proportions count.
struct ThreadEvidence {
  struct Rival {
    uint64_t key = 0;
    double weight = 0;
  };
  struct Sleep {
    uint32_t kind = 0;
    WaitWords words;
    uint64_t holder = 0;
    bool holder_certain = false;
    int32_t file_lock_holder = 0;
    uint32_t user_lock = 0;
    uint32_t disk = 0;
    uint64_t moments = 0;
    double weight = 0;

    [[nodiscard]] bool is_on_kernel_lock() const {
      return kind == TIME_SLEEP_LOCK || kind == TIME_BLOCKED_LOCK;
    }
    [[nodiscard]] bool is_in_fault() const { return kind == TIME_SLEEP_FAULT || kind == TIME_BLOCKED_FAULT; }
    [[nodiscard]] bool is_in_reclaim() const {
      return kind == TIME_SLEEP_RECLAIM || kind == TIME_BLOCKED_RECLAIM;
    }
    [[nodiscard]] bool is_in_io() const { return kind == TIME_SLEEP_IO || kind == TIME_BLOCKED_IO; }
  };

  // Of its waits for a CPU.
  std::vector<Rival> rivals;
  double interrupted = 0;
  double stolen = 0;
  std::vector<Sleep> sleeps;
};

}  // namespace kerntop
