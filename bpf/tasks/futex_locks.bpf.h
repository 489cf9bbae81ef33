// Tells which system call a task sleeps in, and whether a wait on a futex is one for a lock of glibc's.
#pragma once

#include "bpf/common/glibc_locks.h"
#include "bpf/common/system_calls.h"
#include "bpf/tasks/task_state.bpf.h"

struct system_call {
  long number;
  __u64 arguments[3];
};

#if defined(__TARGET_ARCH_x86)
static __always_inline struct system_call system_call_of(struct task_struct* task, struct task_state* state) {
  if (has_direct_loads()) {
    // The helper that finds them would be 20 ns of each switch. By way of memory, its pointer becomes a
    // number.
    if (!state->user_registers) state->user_registers = user_registers(task);
    struct pt_regs___x86* saved = (void*)*(volatile __u64*)&state->user_registers;
    return (struct system_call){LOAD(saved, orig_ax), {LOAD(saved, di), LOAD(saved, si), LOAD(saved, dx)}};
  }
  struct pt_regs___x86* saved = (void*)user_registers(task);
  return (struct system_call){READ(saved, orig_ax), {READ(saved, di), READ(saved, si), READ(saved, dx)}};
}
#else
static __always_inline struct system_call system_call_of(struct task_struct* task, struct task_state* state) {
#if defined(__TARGET_ARCH_arm64)
  struct pt_regs___aarch64* saved = (void*)user_registers(task);
  return (struct system_call){READ(saved, syscallno),
                              {READ(saved, regs[0]), READ(saved, regs[1]), READ(saved, regs[2])}};
#else
  return (struct system_call){-1};
#endif
}
#endif

enum { FUTEX_WAIT = 0, FUTEX_LOCK_PI = 6, FUTEX_WAIT_BITSET = 9, FUTEX_LOCK_PI2 = 13 };
enum { FUTEX_PRIVATE = 128, FUTEX_COMMAND = 127 };

struct futex_lock {
  __u64 address;  // 0 if it is none
  __u32 owner;    // a tid in the owner's pid namespace, or 0
  __u32 is_rwlock;
};

static __always_inline bool inherits_priority(__u32 operation) {
  return operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2;
}

// Most waits on a futex are for 0, and are spared a look at the task's memory.
static __always_inline bool may_be_lock(__u32 operation, __u32 value) {
  return inherits_priority(operation) ||
         ((operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) && value > 1);
}

// For the running task. Condition variables and the like may wait with the same values, so the rest of the
// lock has to be there too.
VERIFIED_ONCE int read_futex_lock(__u64 futex, __u32 operation, __u32 value, struct futex_lock* lock) {
  __u32 words[GLIBC_LOCK_WORDS] = {};
  if (!lock) return 0;
  *lock = (struct futex_lock){};
  if (inherits_priority(operation) || is_mutex_value(value)) {
    bpf_probe_read_user(words, sizeof words, (void*)futex);
    lock->owner = inherits_priority(operation) ? words[0] % GLIBC_MOST_TASKS : mutex_owner(words);
    const bool recursive =
        operation == FUTEX_WAIT && futex % sizeof futex == 0 && recursive_lock_owner(words) >> 32;
    if (lock->owner || recursive || inherits_priority(operation)) lock->address = futex;
    if (lock->address) return 0;
  }
  const __u64 rwlock = operation == FUTEX_WAIT_BITSET ? rwlock_around(futex, value) : 0;
  if (!rwlock || bpf_probe_read_user(words, sizeof words, (void*)rwlock) != 0) return 0;
  const struct rwlock_holders holders = holders_of_rwlock(words);
  if (holders.writer | holders.readers) *lock = (struct futex_lock){rwlock, holders.writer, true};
  return 0;
}

// The same, but a lock that is changing hands just now looks like none, so the task's last one is remembered.
static __always_inline void find_futex_lock(struct last_lock* last, __u64 futex, __u32 operation, __u32 value,
                                            struct futex_lock* lock) {
  enum { MOST_DOUBTS = 8 };
  read_futex_lock(futex, operation, value, lock);
  if (lock->address) {
    *last = (struct last_lock){futex, futex - lock->address, lock->is_rwlock};
  } else if (futex == last->futex && (last->is_rwlock || is_mutex_value(value))) {
    *lock = (struct futex_lock){futex - last->offset, 0, last->is_rwlock};
    // Its memory may have been given to something else.
    if (++last->doubts == MOST_DOUBTS) last->futex = 0;
  }
}
