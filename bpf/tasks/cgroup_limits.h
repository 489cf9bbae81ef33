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

enum { OOM_STACK_DEPTH = 32 };

struct oom_record {
  __u64 time_ns;
  __u64 victim;
  __u64 trigger;
  __u64 rss_bytes;
  // The victim's cgroup, or the ancestor, that is nearest to its memory.max; 0 if none has one.
  __u64 limit_cgroup;
  __u64 limit_bytes;
  __s64 room_bytes;
  // Masks of the memory nodes that the trigger may use, or 0 where nothing restricts it.
  __u64 cpuset_nodes;
  __u64 policy_nodes;
  __u64 cpuset_cgroup;
  __s64 stack;  // the trigger's, in `oom_stacks`; negative if there is none
};
