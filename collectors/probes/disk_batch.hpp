#pragma once

#include "bpf/disk/disk.h"
#include "collectors/machine/disks.hpp"
#include "model/culprit.hpp"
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
  uint64_t inode = 0;   // that file's address
  uint32_t loop = 0;    // the device that OWNER_LOOP stands for; 0 if it is not known
  bool certain = true;  // that it was this task

  // Of those that completed.
  Value requests = 0;
  Value bytes = 0;
  Value errors = 0;
  Value wait_ns = 0;
  Value max_wait_ns = kUnknown;
  Histogram latency;

  Value in_flight = 0;
  Value in_flight_bytes = 0;
  // Of both. Neither includes what io.max imposed.
  Value on_device_ns = 0;  // added up over requests
  Value busy_ns = 0;       // in which there was any
  uint64_t moments = 0;

  [[nodiscard]] Value all_bytes() const { return bytes + in_flight_bytes; }
};

// A task that has work for a device, apart from any requests in its own name.
struct DiskWriter {
  Task task;
  bool watched = false;
  uint32_t device = 0;  // may be ANY_BTRFS_DEVICE
  Value bytes = 0;
};

// A file that a process has open for writing. The writer's bytes are those of the file that are cached.
struct OpenFile {
  uint64_t inode = 0;
  DiskWriter writer;
  Value ever_written_bytes = 0;  // by that process, to any file
};

// An io.max or an io.cost that has lately held requests back.
struct DiskThrottle {
  LabelPtr cgroup;
  uint32_t device = 0;
  bool writes = false;
  Value bytes_per_second = kUnknown;
  Value per_second = kUnknown;
  int64_t seen_ns = 0;
  Culprit::Kind limit = Culprit::Kind::io_max;  // io.cost holds for both directions
};

// The requests of all tasks, watched or not, in one interval.
struct DiskBatch {
  int64_t tick_ns = 0;
  std::vector<DiskUse> uses;
  std::vector<DiskThrottle> throttles;
  std::shared_ptr<const Disks> disks;
  int64_t lost = 0;
  // For how much of the time requests were hooked. Sums have been stretched to all of it; with 0, there are
  // none.
  double coverage = 1;
  int64_t interval_ns = 0;
  std::vector<DiskWriter> dirtiers;  // with the bytes that they dirtied
  std::vector<DiskWriter>
      relays;  // kernel threads, with what they passed on to a device or for a loop device
  // By inode. They are listed only while pages that were dirtied unseen are being written; null otherwise.
  std::shared_ptr<const std::vector<OpenFile>> open_files;
};

using DiskBatches = std::vector<std::shared_ptr<const DiskBatch>>;

}  // namespace kerntop
