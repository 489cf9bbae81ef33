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

// The waits for pthread mutexes and rwlocks. Their hook stays on while nobody waits, because a burst of waits
// can be over before a hook has been attached for it.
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
  void describe(Waits& waits);

  BpfTasks& tasks_;
  std::unique_ptr<Bpf<user_locks_bpf>> bpf_;
  std::optional<AlternatingTable<lock_key, lock_waits>> table_;
  UserLockNames names_;
  InnerTids inner_tids_;
  std::optional<RingReader> samples_;
  std::optional<HookLease> lease_;
};

}  // namespace kerntop
