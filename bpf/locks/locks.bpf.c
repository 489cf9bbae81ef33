// Times waits for kernel locks. These hooks run inside the kernel's locks, so they neither allocate nor
// use a ring buffer. The slow work is done at the beginning, while the task has to wait anyway.
#include "bpf/common/table.bpf.h"
#include "bpf/locks/stack_cache.bpf.h"
#include "bpf/locks/wait_totals.bpf.h"

DEFINE_TABLE(struct lock_key, struct lock_waits)

enum contention_flag { SPIN = 1, READING = 2, WRITING = 4, RT = 8, PERCPU = 16, MUTEX = 32 };

// A task, a softirq, an interrupt and an NMI can all be spinning on one CPU.
enum { SPIN_DEPTH = 4 };

struct spins {
  struct lock_wait waits[SPIN_DEPTH];
  __u64 depth;
  __u64 task;  // spinning never outlasts a task's turn on the CPU
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct spins);
} spinning SEC(".maps");

// Whether the idle task's waits, which are those of interrupts, are to be counted.
const volatile bool count_idle = false;

static __always_inline enum lock_type type_of(unsigned int flags) {
  if (flags & MUTEX) return LOCK_MUTEX;
  if (flags & RT) return flags & (READING | WRITING) ? LOCK_RWSEM : LOCK_RT_MUTEX;
  if (flags & PERCPU) return LOCK_PERCPU_RWSEM;
  if (flags & SPIN) return flags & (READING | WRITING) ? LOCK_RWLOCK : LOCK_SPINLOCK;
  return flags & (READING | WRITING) ? LOCK_RWSEM : LOCK_SEMAPHORE;
}

static __always_inline struct spins* own_spins(struct task_struct* task) {
  const __u32 zero = 0;
  struct spins* spins = bpf_map_lookup_elem(&spinning, &zero);
  if (spins && spins->task != (__u64)task) {
    spins->task = (__u64)task;
    spins->depth = 0;
  }
  return spins;
}

// The depth at which this CPU is waiting for `address`, or else the number of its waits.
static __always_inline __u64 find_spin(const struct spins* spins, __u64 address) {
#pragma unroll
  for (__u64 depth = 0; depth < SPIN_DEPTH; ++depth) {
    if (depth >= spins->depth || spins->waits[depth].address == address) return depth;
  }
  return SPIN_DEPTH;
}

// The key to count a wait under, or 0 if it is not counted.
static __always_inline __u64 waiter_key(struct task_struct* task, const struct task_state* state) {
  if (state) return state->watched ? state->key : NO_TASK_KEY;
  if (!READ(task, pid)) return count_idle ? IDLE_TASK_KEY : NO_TASK_KEY;
  return count_outsiders ? OUTSIDE_TASK_KEY : NO_TASK_KEY;
}

// Returns the wait, if it is to be counted. So does begin_sleep().
static __always_inline struct lock_wait* begin_spin(struct task_struct* task, struct task_state* state,
                                                    __u64 address, __u32 type) {
  struct spins* spins = own_spins(task);
  if (!spins || !waiter_key(task, state)) return 0;
  // An rwlock queues its waiters on a spinlock of its own, which is part of the same wait.
  if (type == LOCK_SPINLOCK && find_spin(spins, address - sizeof(__u32)) < spins->depth) return 0;
  __u64 depth = find_spin(spins, address);
  barrier_var(depth);
  if (depth >= SPIN_DEPTH) {
    count_lost();
    return 0;
  }
  struct lock_wait* wait = &spins->waits[depth];
  spins->depth = depth + 1;
  *wait = (struct lock_wait){.address = address, .since_ns = bpf_ktime_get_ns(), .type = type};
  if (state && depth == 0) {
    state->spin_since_ns = wait->since_ns;
    state->spin_address = address | (type == LOCK_RWLOCK);
  }
  return wait;
}

static __always_inline struct lock_wait* begin_sleep(struct task_struct* task, struct task_state* state,
                                                     __u64 address, __u32 type) {
  if (!state) {
    if (count_outsiders) count_lost();
    return 0;
  }

  // Kept for tasks that are not watched too, since they can be links in a watched task's chain.
  struct lock_wait* wait = &state->lock;
  // A real-time rwsem queues its readers on its rt_mutex, which is part of the same wait.
  if (type == LOCK_RT_MUTEX && wait->type == LOCK_RWSEM &&
      wait->address == address - rt_mutex_offset(LOCK_RWSEM))
    return 0;
  // A mutex announces each change between spinning and sleeping; the wait runs from the first.
  if (type != LOCK_MUTEX || wait->address != address) {
    *wait = (struct lock_wait){.since_ns = bpf_ktime_get_ns(), .faults = faults_of(task), .type = type};
    begin_cpu_stall(state, CPU_LOCK, wait->since_ns);
    asm volatile("" ::: "memory");
    wait->address = address;
  }
  if (!state->watched) return 0;
  if (!wait->owner) wait->owner = owner_of(address, type, &wait->owner_certain);
  return wait;
}

VERIFIED_ONCE int count_wait(__u64 waiter, const struct lock_wait* wait, __u64 now) {
  void* active = active_table();
  if (!active || !waiter || !wait) return 0;
  const __u64 waited = now - wait->since_ns;
  const __u64 bucket = bucket_of(waited);
  const struct lock_key key = {wait->address,       wait->stack,          waiter, wait->owner, wait->type,
                               wait->owner_certain, bucket / BAND_BUCKETS};
  struct lock_waits* entry = bpf_map_lookup_elem(active, &key);
  // Only the task itself writes to an entry under its key. A new one may be that of the full table.
  const bool shared = !entry || waiter <= OUTSIDE_TASK_KEY;
  if (!entry) {
    entry = new_entry(active, &key);
    if (!entry) {
      count_lost();
      return 0;
    }
    identify(current_task(), wait->address, wait->type, &entry->lock);
  }
  add_wait(entry, waited, bucket, shared);
  return 0;
}

// This attaches first, so that no wait is left open. An end whose beginning was not seen is dropped.
SEC("tp_btf/contention_end")
int BPF_PROG(on_end, void* lock) {
  const __u64 address = (__u64)lock;
  struct task_struct* task = current_task();
  struct task_state* state = READ(task, pid) ? state_of(task) : 0;
  if (state && state->lock.address == address) {
    const __u64 now = bpf_ktime_get_ns();
    end_cpu_stall(state, CPU_LOCK, now);
    count_wait(waiter_key(task, state), &state->lock, now);
    state->lock.address = 0;
    return 0;
  }

  struct spins* spins = own_spins(task);
  if (!spins) return 0;
  __u64 depth = find_spin(spins, address);
  barrier_var(depth);
  if (depth >= SPIN_DEPTH || depth >= spins->depth) return 0;
  const __u64 now = bpf_ktime_get_ns();
  if (state && depth == 0) {
    state->spin_address = 0;
    if (!state->lock.address && state->clock.since_ns)
      state->cpu_stall_ns[CPU_LOCK] += now - spins->waits[0].since_ns;
  }
  count_wait(waiter_key(task, state), &spins->waits[depth], now);
  spins->depth = depth;
  return 0;
}

SEC("tp_btf/contention_begin")
int BPF_PROG(on_begin, void* lock, unsigned int flags) {
  const __u64 address = (__u64)lock;
  const enum lock_type type = type_of(flags);
  const bool spins = type == LOCK_SPINLOCK || type == LOCK_RWLOCK;
  struct task_struct* task = current_task();
  struct task_state* state = READ(task, pid) ? state_of(task) : 0;
  const bool goes_on = type == LOCK_MUTEX && state && state->lock.address == address;
  charge(spins ? PRICE_OF_SPIN : goes_on ? PRICE_OF_GLANCE : PRICE_OF_LOCK_WAIT);
  struct lock_wait* wait =
      spins ? begin_spin(task, state, address, type) : begin_sleep(task, state, address, type);
  if (wait && !wait->stack && active_table()) wait->stack = save_wait_stack(ctx, task, address);
  return 0;
}

// Linux 6.9 moved these fields into a structure of their own, which comes first in a file_lock.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct file_lock___blocked {
  void* fl_blocker;
  unsigned int fl_pid;
};
struct file_lock_core___blocked {
  void* flc_blocker;
  int flc_pid;
};
#pragma clang attribute pop

// Not inlined, or the compiler would move the use of a missing field out of its branch.
static __noinline void* blocker_of(struct file_lock___blocked* lock) {
  if (bpf_core_field_exists(lock->fl_blocker)) return BPF_CORE_READ(lock, fl_blocker);
  return READ_IF_THERE((struct file_lock_core___blocked*)lock, flc_blocker);
}

static __noinline __u32 pid_of(struct file_lock___blocked* lock) {
  if (bpf_core_field_exists(lock->fl_pid)) return BPF_CORE_READ(lock, fl_pid);
  return READ_IF_THERE((struct file_lock_core___blocked*)lock, flc_pid);
}

// Notes who is in the way of a file lock, for waits that are over before anything else looks at them.
static __always_inline int note_file_lock(struct file_lock___blocked* lock, int result) {
  enum { FILE_LOCK_DEFERRED = 1, MOST_WAITERS_AHEAD = 4 };
  charge(PRICE_OF_GLANCE);
  struct task_state* state = lock && result == FILE_LOCK_DEFERRED ? watched_state(current_task()) : 0;
  if (!state) return 0;
  state->file_lock_holder = 0;
  // Waiters queue behind each other, and the one that waits for nobody holds the lock.
  for (int step = 0; step < MOST_WAITERS_AHEAD; ++step) {
    lock = blocker_of(lock);
    if (!lock || blocker_of(lock)) continue;
    state->file_lock_holder = pid_of(lock);
    break;
  }
  return 0;
}

SEC("tp_btf/flock_lock_inode")
int BPF_PROG(on_flock, void* inode, void* lock, int result) { return note_file_lock(lock, result); }

SEC("tp_btf/posix_lock_inode")
int BPF_PROG(on_posix_lock, void* inode, void* lock, int result) { return note_file_lock(lock, result); }
