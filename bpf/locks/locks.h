// What the lock programs share with user space.
#pragma once

#include "bpf/tasks/tasks.h"

enum lock_type {
  LOCK_NONE,
  LOCK_MUTEX,
  LOCK_RWSEM,
  LOCK_RWLOCK,
  LOCK_SPINLOCK,
  LOCK_RT_MUTEX,
  LOCK_PERCPU_RWSEM,
  LOCK_SEMAPHORE,
};

enum lock_role {
  ROLE_NONE,
  ROLE_MMAP_LOCK,
  ROLE_INODE,
  ROLE_INVALIDATE,
  ROLE_FILE_MAPPINGS,
  ROLE_FILE_POSITION,
  ROLE_RUN_QUEUE,
  ROLE_SIGNALS,
  ROLE_ZONE,
};

struct lock_identity {
  __u64 address;
  __u64 detail;  // an inode's number, or a run queue's CPU
  __u32 type;
  __u32 role;
};

// Waits are counted in the buckets of the model's histogram. One entry holds one band of them.
enum { BAND_BUCKETS = 32 };

struct lock_key {
  __u64 address;
  __u64 stack;
  __u64 task;
  __u64 owner;
  __u16 type;
  __u16 owner_certain;
  __u32 band;
};

struct lock_waits {
  struct lock_identity lock;
  __u64 count;
  __u64 wait_ns;
  __u64 min_ns;
  __u64 max_ns;
  __u32 buckets[BAND_BUCKETS];
};

struct lock_holds {
  struct lock_identity lock;
  __u64 acquired;
  __u64 hold_ns;
  __u64 max_ns;
};

struct kernel_stack {
  __u64 frames[STACK_DEPTH];
};
