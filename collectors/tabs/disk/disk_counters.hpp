#pragma once

#include "collectors/probes/disk_batch.hpp"

namespace kerntop {

// Stands in for the hooks between their turns. The kernel counts each device's requests, but not whose they
// are.
class DiskCounters {
 public:
  // Given the text of /proc/diskstats, returns what has completed since the last call. A device is left out
  // of its first reading, and so is one that another is built on, whose requests count there.
  std::vector<DiskUse> take(const std::string& statistics, const Disks& disks);
  void forget() { readings_.clear(); }

 private:
  using Reading = std::array<Value, 17>;

  FlatMap<Reading> readings_;  // by device
};

}  // namespace kerntop
