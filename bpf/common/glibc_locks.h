// How glibc's locks look in memory and in a call to futex, for BPF programs and user space alike.
// Any program may wait on a futex with any value, so each test checks all that it can.
#pragma once

#include <linux/types.h>
#ifdef __bpf__
#include "bpf/common/kernel_types.h"
#endif

enum {
  GLIBC_MOST_TASKS = 1 << 22,
  GLIBC_LOCK_WORDS = 8,  // of 32 bits, which these functions are given

  MUTEX_CONTENDED = 2,
  MUTEX_ROBUST_WAITERS = 0x200,  // above the owner's tid

  RWLOCK_WRITE_PHASE = 1,
  RWLOCK_WRITER = 2,  // one has the lock, or is next
  RWLOCK_READERS_WAIT = 4,
  RWLOCK_FLAG_BITS = 3,
};

// A mutex is waited for with 2 or, if it is robust, with the owner's tid and the top bit.
static inline bool is_mutex_value(__u32 value) {
  return value == MUTEX_CONTENDED || value / GLIBC_MOST_TASKS == MUTEX_ROBUST_WAITERS;
}

// The owner's tid if the words are those of a locked pthread_mutex_t, else 0.
static inline __u32 mutex_owner(const __u32* words) {
  enum { LOCK, COUNT, OWNER, USERS, KIND, SPINS, LIST_LOW, LIST_HIGH };
  enum { TYPE_BITS = 3, RECURSIVE = 1, ROBUST = 16, KIND_BITS = 0x3d3, TID_BITS = 0x3fffffff };
  if (words[OWNER] >= GLIBC_MOST_TASKS || words[USERS] - 1 >= GLIBC_MOST_TASKS ||
      (words[KIND] & ~KIND_BITS) != 0)
    return 0;
  if ((words[KIND] & ROBUST) != 0) return (words[LOCK] & TID_BITS) == words[OWNER] ? words[OWNER] : 0;
  if (((words[KIND] & TYPE_BITS) == RECURSIVE) != (words[COUNT] != 0)) return 0;
  return words[LOCK] - 1 < MUTEX_CONTENDED && (words[LIST_LOW] | words[LIST_HIGH]) == 0 ? words[OWNER] : 0;
}

// The locks of stdio's streams, and glibc's other recursive ones, record the address of their owner's
// descriptor. Returns that if the words may be those of such a lock, else 0.
static inline __u64 recursive_lock_owner(const __u32* words) {
  enum { LOCK, DEPTH, OWNER_LOW, OWNER_HIGH };
  enum { DEEPEST = 256, ALIGNMENT = 16, HIGHEST = 0xffff };
  if (words[LOCK] - 1 >= MUTEX_CONTENDED || words[DEPTH] >= DEEPEST || words[OWNER_LOW] % ALIGNMENT != 0 ||
      words[OWNER_HIGH] > HIGHEST)
    return 0;
  return (__u64)words[OWNER_HIGH] << 32 | words[OWNER_LOW];
}

// A pthread_rwlock_t has three futexes. Returns where the lock would begin, or 0 if none is waited for so.
static inline __u64 rwlock_around(__u64 futex, __u32 value) {
  enum { PHASE_OFFSET = 8, WRITERS_OFFSET = 12, AWAITS_READERS = 2, AWAITS_WRITER = 3 };
  if (futex % sizeof futex != 0) return value == AWAITS_WRITER ? futex - WRITERS_OFFSET : 0;
  if (value == AWAITS_READERS || value == AWAITS_WRITER) return futex - PHASE_OFFSET;
  return value % (1 << RWLOCK_FLAG_BITS) == (RWLOCK_WRITER | RWLOCK_READERS_WAIT) ? futex : 0;
}

struct rwlock_holders {
  __u32 writer;   // a tid
  __u32 readers;  // their number; who they are is not recorded
};

// Both are 0 unless the words are those of a pthread_rwlock_t that a writer holds or waits for.
static inline struct rwlock_holders holders_of_rwlock(const __u32* words) {
  enum { STATE, WRITERS, PHASE_FUTEX, WRITERS_FUTEX, UNUSED, ALSO_UNUSED, WRITER, SHARED };
  enum { SLEEPERS = 2 };
  struct rwlock_holders holders = {0, 0};
  const __u32 phase = words[STATE] & RWLOCK_WRITE_PHASE;
  const __u32 readers = words[STATE] >> RWLOCK_FLAG_BITS;
  if ((words[STATE] & RWLOCK_WRITER) == 0 || (words[PHASE_FUTEX] & ~SLEEPERS) != phase ||
      (words[WRITERS_FUTEX] & ~SLEEPERS) != 1 ||
      (words[UNUSED] | words[ALSO_UNUSED] | words[SHARED] >> 1) != 0 ||
      (words[WRITERS] | words[WRITER] | readers) >= GLIBC_MOST_TASKS)
    return holders;
  holders.writer = words[WRITER] * phase;
  holders.readers = readers * (1 - phase);
  return holders;
}
