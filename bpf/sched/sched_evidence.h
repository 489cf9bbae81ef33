// Samples of single waits, from which user space works out who caused a thread's stall.
#pragma once

#include "bpf/locks/locks.h"

enum user_lock { USER_LOCK_FILE, USER_LOCK_PRIVATE_MUTEX, USER_LOCK_SHARED_MUTEX, USER_LOCK_GIL };

enum { MOST_GILS = 1024 };

// What a walk over the threads is for, while or just after switches are not hooked.
enum survey_task { SURVEY_CATCH_UP, SURVEY_TAKE_OVER };

struct sampled_wait {
  __u64 victim;
  __u64 begin_ns;
  __u64 end_ns;
  __u32 kind;  // enum time_kind
  __u32 padding;
};

// A part of a task's turn on a CPU, as a fraction of this.
enum { WHOLE_TURN = 1 << 16 };

struct runner {
  __u64 key;
  __u64 weight_ns;  // the waiting that it stands for, that of waits which were not sampled included
  __u32 interrupted;
  __u32 stolen : 31;
  __u32 by_proxy : 1;  // it was ksoftirqd that ran, to deliver this task's packets
};

// The task that ran last in the wait, and those that ran at a few random instants before.
enum { WAIT_RUNNERS = 4 };

struct cpu_wait {
  struct sampled_wait wait;
  struct runner runners[WAIT_RUNNERS];
};

struct sleep_wait {
  struct sampled_wait wait;
  __u64 weight_ns;
  __u64 holder;  // of a kernel lock, when the wait began
  __u32 holder_certain;
  __u32 file_lock_holder;
  __u32 user_lock;
  __u32 disk;
  struct kernel_stack stack;
};
