#pragma once

#include "collectors/kernel/kernel.hpp"
#include "collectors/loading/alternating_table.hpp"
#include "collectors/tabs/locks/inner_tids.hpp"
#include "collectors/tabs/locks/user_lock_names.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

struct user_locks_bpf;

namespace kerntop {

struct WaitLabels {
  LabelPtr lock;
  LabelPtr type;
  LabelPtr stack;
};

// The waits for pthread mutexes and rwlocks. Their hook runs at each switch, so where the scheduler's
// programs are there to tell when it is needed, it rests while nobody sleeps on such a lock.
class UserLocks {
 public:
  struct Waits {
    lock_key key;
    lock_waits totals;
    WaitLabels labels;
    uint64_t owner = 0;  // a thread's key
    bool owner_certain = false;
  };
  struct Interval {
    std::vector<Waits> waits;
    double coverage = 1;
  };

  // Throws Failure.
  explicit UserLocks(Kernel& kernel);
  UserLocks(const UserLocks&) = delete;
  UserLocks& operator=(const UserLocks&) = delete;
  ~UserLocks();

  void poll();
  Interval take(Health& health);

 private:
  void take_samples(int64_t patience_ns);
  void lease_if_needed();
  void describe(Waits& waits);

  Kernel& kernel_;
  BpfTasks& tasks_;
  std::unique_ptr<Bpf<user_locks_bpf>> bpf_;
  std::optional<AlternatingTable<lock_key, lock_waits>> table_;
  UserLockNames names_;
  InnerTids inner_tids_;
  std::optional<RingReader> samples_;
  HookPtr hook_;
  std::optional<HookLease> lease_;
  int64_t needed_ns_ = monotonic_ns();
  bool filled_ = true;  // whether the hook has been on since the table was last taken
};

}  // namespace kerntop
