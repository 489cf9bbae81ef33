#pragma once

#include "bpf/disk/disk.h"
#include "collectors/probes/disks.hpp"
#include "model/histogram.hpp"
#include "model/spec.hpp"

namespace kerntop {

// Some of the requests that one task sent to one device in one interval.
struct DiskUse {
  Task task;
  bool watched = false;
  disk_owner owner_type = OWNER_TASK;
  uint32_t device = 0;  // 0 for what found no room in the table
  disk_operation operation = DISK_READ;
  LabelPtr file;

  // Of those that completed.
  Value requests = 0;
  Value bytes = 0;
  Value errors = 0;
  Value wait_ns = 0;
  Value max_wait_ns = kUnknown;
  Histogram latency;

  Value in_flight = 0;
  // Of both. Neither includes what io.max imposed.
  Value on_device_ns = 0;  // added up over requests
  Value busy_ns = 0;       // in which there was any
  uint64_t moments = 0;
};

// An io.max that has lately held requests back.
struct DiskThrottle {
  LabelPtr cgroup;
  uint32_t device = 0;
  bool writes = false;
  Value bytes_per_second = kUnknown;
  Value per_second = kUnknown;
  int64_t seen_ns = 0;
};

// The requests of all tasks, watched or not, in one interval.
struct DiskBatch {
  int64_t tick_ns = 0;
  std::vector<DiskUse> uses;
  std::vector<DiskThrottle> throttles;
  std::shared_ptr<const Disks> disks;
  int64_t lost = 0;
};

using DiskBatches = std::vector<std::shared_ptr<const DiskBatch>>;

}  // namespace kerntop
