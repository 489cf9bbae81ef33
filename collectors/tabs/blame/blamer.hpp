#pragma once

#include "collectors/probes/stalls.hpp"
#include "collectors/tabs/blame/disk_shares.hpp"
#include "collectors/tabs/blame/evidence.hpp"
#include "collectors/tabs/blame/limits.hpp"

namespace kerntop {

// Deals threads' stalls out to culprits, for one interval. The amounts are the threads' own clocks', and the
// evidence decides only the proportions, so that nothing is gained or lost.
class Blamer {
 public:
  // `limits` may be null.
  Blamer(TaskTable& tasks, Limits* limits, DiskShares& disks, int64_t tick_ns)
      : tasks_(tasks), limits_(limits), disks_(disks), tick_ns_(tick_ns) {}

  std::vector<Charge> blame(const Task& victim, const Stall& stall, const ThreadEvidence& evidence);

 private:
  using Sleep = ThreadEvidence::Sleep;

  CulpritLabels culprit_by_key(uint64_t key, bool certain);
  std::vector<Charge> for_cpu(const ThreadEvidence& evidence);
  std::vector<Charge> for_listed(const Task& victim, const ListedWait& wait);
  std::vector<Charge> for_sleep(const Task& victim, const Sleep& sleep, const ListedWait* listed);
  std::vector<Charge> for_user_lock(const Task& victim, const Sleep& sleep);
  std::vector<Charge> for_disk(const Task& victim, const Sleep& sleep, const ListedWait* listed);

  TaskTable& tasks_;
  Limits* limits_;
  DiskShares& disks_;
  int64_t tick_ns_;
  FlatMap<CulpritLabels> culprits_;
};

}  // namespace kerntop
