// The state that the programs keep for each task, in one map that all of them share.
// Only the task programs create it: scheduler and lock hooks run where nothing may be allocated.
#pragma once

#include "bpf/common/portable.bpf.h"
#include "bpf/common/prices.h"
#include "bpf/tasks/tasks.h"
#include "bpf/tasks/thread_clock.h"

struct lock_wait {
  __u64 address;  // 0 when not waiting
  __u64 since_ns;
  __u64 stack;
  __u64 owner;
  __u32 owner_certain;
  __u32 faults;  // the task's count of them when the wait began
  __u32 type;
};

enum wait_class { WAITS_FOR_CPU, WAITS_ASLEEP, WAIT_CLASSES };

// The lock of glibc's that a task last slept on.
struct last_lock {
  __u64 futex;
  __u8 offset;  // of that, in the lock
  bool is_rwlock;
  __u8 doubts;  // waits in a row in which it did not look like one
};

// The scheduler's own totals for a task.
struct kernel_counts {
  __u64 run_ns;
  __u64 queued_ns;
  __u32 sleeps;
  __u32 preemptions;
  __u32 major_faults;
  __u32 system_us;
  __u32 blocks_read;  // from disks, of 4 KiB
};

struct task_state {
  __u64 key;
  bool watched;
  bool from_command;
  __u8 fault_open;  // enum fault_mode
  __u8 reclaim_depth;
  __u32 faults_before;   // the kernel's count of finished faults, when the latest one began
  __u64 user_registers;  // their address, or 0 until it is needed

  // Where it was queued, and that queue's clocks at the time.
  struct cfs_rq* queue;
  __u64 queue_clock_ns;
  __u64 queue_throttled_ns;
  // For sampling its waits: how long they have been since the tick `sampled_tick_ns`.
  __u64 sampled_tick_ns;
  __u64 waited_ns[WAIT_CLASSES];
  __u64 sampled_until_ns;  // what lies before this, of an unfinished wait, has been reported
  struct thread_clock clock;

  // Only the task itself writes these. Each mark is a reading of cpu_clock() when that stall began.
  __u64 cpu_stall_ns[CPU_STALLS];
  __u64 cpu_mark_ns[CPU_FAULT + 1];
  // A word of the task's kernel stack, and what it holds for as long as the fault lasts.
  __u64 fault_witness;
  __u64 fault_witness_value;
  __u64 fault_since_ns;  // 0 if it began unseen
  __u32 fault_sleeps;
  __u32 fault_read_bytes;
  __u64 fault_filled;  // the mapping that the fault read pages into
  struct lock_wait lock;
  __u64 spin_address;
  __u64 spin_since_ns;
  __u32 file_lock_holder;  // the global pid that the latest file lock to block it was taken under
  __u32 disk;              // the device that it last sent a request to, or dirtied a page of
  __u8 user_lock;          // enum user_lock, while it sleeps on one
  bool compacts_on_request;
  bool announced_as_writer;

  // For surveys: how much of those totals is on its clock, and the last that was seen of it asleep and awake.
  struct kernel_counts counted;
  __u8 surveyed_sleep;  // enum time_kind, or 0
  __u8 surveyed_stall;  // enum cpu_stall plus 1, or 0
  bool waits_on_locks;  // whether the futex was a lock's, when it last slept on one that looked so

  // The scheduler's programs have one, and those of the `locks` tab another.
  struct last_lock slept_lock;
  struct last_lock counted_lock;
  struct lock_wait user_wait;  // for the `locks` tab

  __u64 blocked_before_ns;  // time in D state before it was first followed, at least
  __u64 watched_since_ns;

  __u64 io_since_ns;
  __u64 io_requested_bytes;
  __u64 io_file_key;
  struct file* io_file;
  struct inode* io_inode;
  __u64 io_inode_number;
  __u32 io_inode_generation;
  // A call that a signal has interrupted, until it is known whether it fails or starts again.
  __u32 io_interrupted_call;
  __s64 io_interrupted_code;
  __u64 io_interrupted_ns;
};

enum fault_mode { FAULT_CLOSED, FAULT_FROM_USER, FAULT_FROM_KERNEL };

#ifdef BASIC_BPF

// By the task's address. User space sizes it.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, __u64);
  __type(value, struct task_state);
} task_states SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct task_state);
} blank_state SEC(".maps");

static __always_inline struct task_state* state_of(struct task_struct* task) {
  const __u64 address = (__u64)task;
  return bpf_map_lookup_elem(&task_states, &address);
}

static __always_inline struct task_state* create_state(struct task_struct* task) {
  const __u32 zero = 0;
  const __u64 address = (__u64)task;
  const struct task_state* blank = bpf_map_lookup_elem(&blank_state, &zero);
  if (blank) bpf_map_update_elem(&task_states, &address, blank, BPF_NOEXIST);
  return state_of(task);
}

static __always_inline void drop_state(struct task_struct* task) {
  const __u64 address = (__u64)task;
  bpf_map_delete_elem(&task_states, &address);
}

#else

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct task_state);
} task_states SEC(".maps");

static __always_inline struct task_state* state_of(struct task_struct* task) {
  return bpf_task_storage_get(&task_states, task, 0, 0);
}

static __always_inline struct task_state* create_state(struct task_struct* task) {
  return bpf_task_storage_get(&task_states, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

// It goes with the task.
static __always_inline void drop_state(struct task_struct* task) {}

#endif

// By enum tally.
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, TALLIES);
  __type(key, __u32);
  __type(value, __u64);
} tallies SEC(".maps");

// Whether tasks outside kerntop's pid namespace, which no iterator reaches, are to be counted.
const volatile bool count_outsiders = false;

// For an event that this object had to drop.
static __always_inline void count_lost(void) {
  const __u32 which = TALLY_LOST;
  __u64* count = bpf_map_lookup_elem(&tallies, &which);
  if (count) __sync_fetch_and_add(count, 1);
}

// Each leased hook pays for its events with this, whether or not the task is watched.
static __always_inline void charge(enum hook_price price) {
  const __u32 which = TALLY_PRICES;
  __u64* sum = bpf_map_lookup_elem(&tallies, &which);
  if (sum) *sum += price;
}

static __always_inline struct task_state* watched_state(struct task_struct* task) {
  struct task_state* state = state_of(task);
  return state && state->watched ? state : 0;
}

// Only for hooks that hold no lock, since it may allocate.
static __always_inline struct task_state* watched_or_outsider(struct task_struct* task) {
  struct task_state* state = state_of(task);
  if (!state && count_outsiders) {
    state = create_state(task);
    if (state && !state->key) {
      state->key = OUTSIDE_TASK_KEY;
      state->watched = true;
    }
  }
  return state && state->watched ? state : 0;
}

// A task is its id and start time, since ids are reused.
static __always_inline __u64 key_from(__u64 start_ns, int global_tid) {
  return mix(mix(0, start_ns), global_tid);
}

static __always_inline __u64 key_of(struct task_struct* task) {
  return key_from(READ(task, start_time), READ(task, pid));
}

// The same through a pointer whose type the verifier does not know.
static __always_inline __u64 probed_key_of(struct task_struct* task) {
  return key_from(LOAD(task, start_time), LOAD(task, pid));
}

static __always_inline __u32 faults_of(struct task_struct* task) {
  return READ(task, min_flt) + READ(task, maj_flt);
}

// The scheduler's programs start it anew when they next see the task.
static __always_inline void stop_clock(struct task_state* state) {
  __builtin_memset(&state->clock, 0, sizeof state->clock);
  __builtin_memset(state->cpu_stall_ns, 0, sizeof state->cpu_stall_ns);
  __builtin_memset(state->cpu_mark_ns, 0, sizeof state->cpu_mark_ns);
}

// The running task's CPU time, less the stalls that take precedence over `stall`.
static __always_inline __u64 cpu_clock(const struct task_state* state, enum cpu_stall stall, __u64 now) {
  __u64 time = state->clock.since_ns ? state->clock.time_ns[TIME_RUN] + now - state->clock.since_ns : 0;
  if (stall > CPU_LOCK) time -= state->cpu_stall_ns[CPU_LOCK];
  if (stall > CPU_RECLAIM) time -= state->cpu_stall_ns[CPU_RECLAIM];
  return time;
}

static __always_inline void begin_cpu_stall(struct task_state* state, enum cpu_stall stall, __u64 now) {
  const bool followed = state->clock.since_ns && state->clock.kind == TIME_RUN && !state->clock.surveyed;
  state->cpu_mark_ns[stall] = followed ? cpu_clock(state, stall, now) : 0;
}

// A mark of 0 means that the scheduler hooks did not follow the task when the stall began.
static __always_inline void end_cpu_stall(struct task_state* state, enum cpu_stall stall, __u64 now) {
  const __s64 spent = cpu_clock(state, stall, now) - state->cpu_mark_ns[stall];
  if (state->cpu_mark_ns[stall] && state->clock.since_ns && spent > 0) state->cpu_stall_ns[stall] += spent;
  state->cpu_mark_ns[stall] = 0;
}

// The event that ends a stretch of reclaim can be missed. The kernel marks the task for as long as it lasts,
// unless it compacts because somebody asked it to.
static __always_inline void heal_reclaim(struct task_struct* task, struct task_state* state, bool idle) {
  if (!state->reclaim_depth || FIELD_OR(task, reclaim_state, 0) || task->flags & PROCESS_RECLAIMING) return;
  if (state->compacts_on_request && !idle) return;
  // Seen from another CPU, the stretch may have ended in good order just now.
  if (!*(volatile __u8*)&state->reclaim_depth) return;
  state->reclaim_depth = 0;
  state->cpu_mark_ns[CPU_RECLAIM] = 0;
  count_lost();
}

// Likewise the end of a wait for a lock. A task that has finished a page fault since waits no longer.
static __always_inline void heal_lock_wait(struct task_struct* task, struct task_state* state) {
  if (!state->lock.address || state->lock.faults == faults_of(task)) return;
  state->lock.address = state->cpu_mark_ns[CPU_LOCK] = 0;
  count_lost();
}

// How long the task has been on a lock or in D state, or 0.
static __always_inline __u64 blocked_for(const struct task_state* state, __u64 now) {
  __u64 since = now;
  if (state->lock.address && state->clock.kind != TIME_SLEEP) {
    since = state->lock.since_ns;
  } else if (state->spin_address && state->clock.kind == TIME_RUN &&
             state->spin_since_ns >= state->clock.since_ns) {
    since = state->spin_since_ns;
  } else if (state->clock.since_ns && IS_BLOCKED_TIME(state->clock.kind)) {
    since = state->clock.since_ns -
            (state->clock.since_ns == state->clock.first_ns ? state->blocked_before_ns : 0);
  }
  return since < now ? now - since : 0;
}
