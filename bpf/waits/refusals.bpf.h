// Notices threads that ask for a file lock, are refused, sleep and ask again. Nothing else shows that they
// wait.
#pragma once

#include "bpf/tasks/task_state.bpf.h"
#include "bpf/waits/stuck.h"

// Linux 6.9 moved some of these into a structure of their own, which comes first in a file_lock.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
// clang-format off
struct file_lock___asked { void *fl_owner; unsigned int fl_flags; unsigned char fl_type; void *fl_file; __s64 fl_start, fl_end; };
struct file_lock_core___asked { void *flc_owner; unsigned int flc_flags; unsigned char flc_type; void *flc_file; };
struct task_io_accounting___asked { __u64 wchar; };
struct task_struct___asked { struct task_io_accounting___asked ioac; };
// clang-format on
#pragma clang attribute pop

// By the thread's global id.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, MOST_REFUSALS);
  __type(key, __u32);
  __type(value, struct refusal);
} refusals SEC(".maps");

// Not inlined, or the compiler would move the use of a missing field out of its branch.
static __noinline void read_early_request(struct file_lock___asked* lock, struct refusal* into) {
  into->owner = (__u64)BPF_CORE_READ(lock, fl_owner);
  into->file = (__u64)BPF_CORE_READ(lock, fl_file);
  into->flags = BPF_CORE_READ(lock, fl_flags);
  into->type = BPF_CORE_READ(lock, fl_type);
}

static __noinline void read_later_request(struct file_lock_core___asked* lock, struct refusal* into) {
  into->owner = (__u64)BPF_CORE_READ(lock, flc_owner);
  into->file = (__u64)BPF_CORE_READ(lock, flc_file);
  into->flags = BPF_CORE_READ(lock, flc_flags);
  into->type = BPF_CORE_READ(lock, flc_type);
}

static __always_inline void read_request(struct inode* inode, struct file_lock___asked* lock,
                                         struct refusal* into) {
  struct task_struct* task = current_task();
  struct task_struct___asked* counted = (void*)task;
  if (bpf_core_field_exists(lock->fl_owner)) {
    read_early_request(lock, into);
  } else {
    read_later_request((void*)lock, into);
  }
  into->inode = (__u64)inode;
  into->inode_number = BPF_CORE_READ(inode, i_ino);
  into->start = BPF_CORE_READ(lock, fl_start);
  into->end = BPF_CORE_READ(lock, fl_end);
  into->sleeps = BPF_CORE_READ(task, nvcsw);
  if (bpf_core_field_exists(counted->ioac.wchar)) into->written_bytes = BPF_CORE_READ(counted, ioac.wchar);
}

static __always_inline int note_answer(struct inode* inode, void* lock, int result) {
  // Between two tries a thread may log a line, but one that writes more is getting on with its work.
  enum { REFUSED = -11, UNLOCK = 2, MOST_LOGGED_BYTES = 512 };
  const __u32 tid = bpf_get_current_pid_tgid();
  struct refusal* last = bpf_map_lookup_elem(&refusals, &tid);
  if (!lock || (!last && result != REFUSED)) return 0;
  struct refusal now = {};
  read_request(inode, lock, &now);
  const bool is_same_file = last && last->inode == now.inode;
  const bool is_same_request = is_same_file && last->start == now.start && last->type == now.type;
  if (result != REFUSED) {
    // It has got the lock, or has made do with another at once, as SQLite's readers do.
    if (is_same_request || (is_same_file && now.type != UNLOCK && now.sleeps == last->sleeps))
      bpf_map_delete_elem(&refusals, &tid);
    return 0;
  }
  const struct task_state* state = watched_state(current_task());
  if (!state) return 0;
  now.key = state->key;
  now.first_ns = now.last_ns = bpf_ktime_get_ns();
  if (is_same_request && last->key == now.key && now.sleeps - last->sleeps <= MOST_SLEEPS_BETWEEN_TRIES &&
      now.written_bytes - last->written_bytes < MOST_LOGGED_BYTES) {
    now.first_ns = last->first_ns;
    now.pause_ns = now.sleeps != last->sleeps ? now.last_ns - last->last_ns : last->pause_ns;
  }
  bpf_map_update_elem(&refusals, &tid, &now, BPF_ANY);
  return 0;
}

SEC("tp_btf/flock_lock_inode")
int BPF_PROG(on_flock_answer, struct inode* inode, void* lock, int result) {
  return note_answer(inode, lock, result);
}

SEC("tp_btf/posix_lock_inode")
int BPF_PROG(on_posix_answer, struct inode* inode, void* lock, int result) {
  return note_answer(inode, lock, result);
}
