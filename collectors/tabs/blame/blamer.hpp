#pragma once

#include "collectors/probes/stalls.hpp"
#include "collectors/tabs/blame/disk_shares.hpp"
#include "collectors/tabs/blame/limits.hpp"
#include "collectors/tabs/blame/thread_evidence.hpp"

namespace kerntop {

// Deals threads' stalls out to culprits, for one interval. The amounts are the threads' own clocks', and the
// evidence decides only the proportions, so that nothing is gained or lost.
class Blamer {
 public:
  struct Victim {
    const Task& task;
    const Stall& stall;
    const ThreadEvidence& evidence;
  };

  Blamer(TaskTable& tasks, Limits& limits, DiskShares& disks, int64_t tick_ns)
      : tasks_(tasks), limits_(limits), disks_(disks), tick_ns_(tick_ns) {}

  // The charges' times add up to the stall.
  std::vector<Charge> blame(const Victim& victim);

 private:
  using Charges = std::vector<Charge>;
  using Sleep = ThreadEvidence::Sleep;

  // Each of these weighs the culprits of one part of a stall.
  Charges for_run_queue(const Victim& victim);
  Charges for_quota(const Victim& victim);
  Charges for_kernel_locks(const Victim& victim);
  Charges for_user_locks(const Victim& victim);
  Charges for_reclaim(const Victim& victim);
  Charges for_faults(const Victim& victim);
  Charges for_other_sleeps(const Victim& victim);
  Charges for_async_io(const Victim& victim);
  Charges for_listed_wait(const Victim& victim);

  // These do so for one sample of a sleep, or for all samples of some kinds.
  Charges for_samples(const Victim& victim, std::initializer_list<time_kind> kinds);
  Charges for_sample(const Victim& victim, const Sleep& sleep);
  Charges for_user_lock(const Victim& victim, const Sleep& sleep);
  Charges for_kernel_lock(const Sleep& sleep);
  Charges for_memory(const Victim& victim, const Sleep& sleep);
  Charges for_disk_or_other(const Victim& victim, const Sleep& sleep);

  // These put those that a kernel thread works for in its place.
  Charges employers(const Victim& victim, const Charge& charge);
  Charges with_employers(const Victim& victim, Charges charges);

  CulpritLabels culprit_by_key(uint64_t key, bool certain);

  TaskTable& tasks_;
  Limits& limits_;
  DiskShares& disks_;
  int64_t tick_ns_;
  FlatMap<CulpritLabels> culprits_;
};

}  // namespace kerntop
