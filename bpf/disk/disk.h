// What the block I/O programs share with user space.
#pragma once

#include "bpf/locks/locks.h"

enum disk_operation { DISK_READ, DISK_WRITE, DISK_FLUSH, DISK_DISCARD, DISK_OPERATIONS };

enum disk_owner {
  OWNER_TASK,
  OWNER_KERNEL_THREAD,
  OWNER_CGROUP,  // the process is not known, and `owner` is its cgroup's key, or 0
  OWNER_LOOP,    // counted on a loop device already; `owner` spells the digits of that device's name
};

// Stands for a file when too many have had requests in one interval.
#define TOO_MANY_FILES 1

// Stands for the devices of btrfs, whose files do not say which they are on.
#define ANY_BTRFS_DEVICE 1

// Who sent a request, and to where.
struct disk_source {
  __u64 owner;
  __u32 device;
  __u8 owner_type;
  __u8 operation;
  __u16 band;  // in a key: which BAND_BUCKETS of the histogram
};

struct pending_request {
  struct disk_source source;
  __u64 since_ns;  // 0 if it is not known
  __u64 inode;
  __u32 bytes;
  __u32 process;       // its global pid
  __u64 throttled_ns;  // the part of its wait that io.max imposed
};

struct disk_key {
  struct disk_source source;
  __u64 file;
};

struct disk_totals {
  __u64 file;  // the key of its name
  __u64 inode;
  __u64 requests;
  __u64 bytes;
  __u64 errors;
  __u64 wait_ns;
  __u64 throttled_ns;
  __u64 max_ns;
  __u64 busy_ns;  // in which the process had any request in flight
  __u64 moments;  // see moments_between()
  __u32 buckets[BAND_BUCKETS];
};

// A set of moments: time is cut into pieces of 2^shift ns, and each of the last 64 has a bit.
static inline __u64 moments_between(__u64 begin_ns, __u64 end_ns, __u32 shift) {
  const __u64 first = begin_ns >> shift;
  const __u64 more = (end_ns >> shift) - first;
  if (more >= 63) return ~0ULL;
  const __u64 run = (2ULL << more) - 1;
  return run << (first & 63) | run >> (-first & 63);
}

// A cgroup or a thread, on one device.
struct device_key {
  __u64 who;
  __u32 device;
  __u32 is_write;
};

// An io.max that has held a request back.
struct throttle_limits {
  __u64 bytes_per_second;  // all ones for no limit
  __u64 per_second;        // the same, in 32 bits
};

// The first and the latest reading of a count, since user space last looked.
struct count_span {
  __u64 first;
  __u64 latest;
};

// What a kernel thread has passed on to a device.
struct relayed_work {
  __u64 bytes;
  __u64 loop;  // as for OWNER_LOOP, if it works for a loop device
  __u32 device;
  __u32 padding;
};

// A file that a process has open for writing.
struct open_writer {
  __u64 task;
  __u64 inode;
  __u64 written_bytes;  // by the task, to any file
  __u64 cached_pages;   // of the file
  __u32 device;
  __u32 padding;
};
