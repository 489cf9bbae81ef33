// What the programs for cgroups' limits and for OOM kills share with user space.
#pragma once

#include <linux/types.h>

enum limit_type { LIMIT_CPU_MAX, LIMIT_MEMORY_MAX, LIMIT_MEMORY_HIGH, LIMIT_PROCESS_SIZE };

// A limit that holds for a task, or with LIMIT_PROCESS_SIZE the memory that its process cannot just drop.
struct limit_record {
  __u64 task;
  __u64 type;
  __u64 cgroup;  // the one that sets it
  __u64 value;   // nanoseconds or bytes
  __u64 period_ns;
  __u64 used_bytes;
  __u64 hits;  // ever
};

struct oom_record {
  __u64 time_ns;
  __u64 victim;
  __u64 trigger;
  __u64 rss_bytes;
  __u64 limit_cgroup;  // 0 when the machine itself ran out
  __u64 limit_bytes;
};
