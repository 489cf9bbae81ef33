// What the iterator over blocked tasks shares with user space.
#pragma once

#include "bpf/locks.h"

#define STUCK_AFTER_NS 100000000ULL

struct blocked_task {
  __u64 key;
  __u64 age_ns;
  __u64 owner;
  struct lock_identity lock;
  __u8 owner_certain;
  __u8 stuck;  // watched, and blocked for long enough
  char state;  // ps's letter
  __u8 padding[5];
  struct kernel_stack stack;
};
