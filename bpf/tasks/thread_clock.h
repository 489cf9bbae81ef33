// The clock in each task's state, which the scheduler programs keep and share with user space.
#pragma once

#include <linux/types.h>

// Each moment of a thread's life goes to one of these.
enum time_kind {
  TIME_RUN,
  TIME_RUNNABLE,
  TIME_THROTTLED,
  TIME_STOPPED,
  // Interruptible or idle sleep.
  TIME_SLEEP,  // for no reason that the programs can see
  TIME_SLEEP_LOCK,
  TIME_SLEEP_RECLAIM,
  TIME_SLEEP_FAULT,
  TIME_SLEEP_IO,
  TIME_SLEEP_USER_LOCK,  // a file lock or a pthread mutex
  TIME_SLEEP_ASYNC,      // in io_getevents or io_uring_enter, with or without requests in flight
  // D state.
  TIME_BLOCKED_OTHER,
  TIME_BLOCKED_LOCK,
  TIME_BLOCKED_RECLAIM,
  TIME_BLOCKED_FAULT,
  TIME_BLOCKED_IO,
  TIME_KINDS,
};

#define IS_BLOCKED_TIME(kind) ((kind) >= TIME_BLOCKED_OTHER)
#define IS_SLEEP_TIME(kind) ((kind) >= TIME_SLEEP && !IS_BLOCKED_TIME(kind))

// The parts of TIME_RUN that are not work.
enum cpu_stall { CPU_LOCK, CPU_RECLAIM, CPU_FAULT, CPU_INTERRUPTS, CPU_STOLEN, CPU_STALLS };

enum switch_kind { SWITCH_PREEMPTED, SWITCH_SLEEP, SWITCH_BLOCKED, SWITCH_OTHER, SWITCH_KINDS };

// Slot n counts run-queue waits from 2^(n + LATENCY_FIRST_OCTAVE) ns; the end slots take the rest too.
enum { LATENCY_FIRST_OCTAVE = 9, LATENCY_SLOTS = 24 };

// Totals since `first_ns`. They are never reset, so nothing can fall between two readings, and the
// times always add up to since_ns - first_ns, which shows whether a copy is consistent.
struct thread_clock {
  __u64 since_ns;  // 0 while the thread is not followed
  __u32 kind;      // of the stretch that began then
  __u32 surveyed;  // whether a survey, and not a hook, began that stretch
  __u64 time_ns[TIME_KINDS];
  __u32 switches[SWITCH_KINDS];
  __u64 max_runnable_ns;  // since the last sample
  __u64 first_ns;
  __u32 latency[LATENCY_SLOTS];
};

// A thread that has slept by choice since before the previous sample sends only the first two fields of
// its sample, with this for `blocked_ns`.
#define STILL_ASLEEP (~0ULL)

struct thread_sample {
  __u64 key;
  __u64 blocked_ns;  // how long it has been in D state or on a lock
  __u64 cpu_stall_ns[CPU_STALLS];
  __u64 user_ticks_ns;  // the kernel's own split of CPU time, which it samples at timer ticks
  __u64 system_ticks_ns;
  __u64 is_kernel_thread;
  __u64 unbroken_ns;  // the length of its latest stretch so far
  struct thread_clock clock;
};
