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

#define READ_OR_0(pointer, field) \
  (bpf_core_field_exists((pointer)->field) ? KEEP_IN_BRANCH((__u64)BPF_CORE_READ(pointer, field)) : 0)

static __noinline void read_request(struct inode* inode, struct file_lock___asked* lock,
                                    struct refusal* into) {
  struct file_lock_core___asked* core = (void*)lock;
  struct task_struct* task = current_task();
  into->owner = READ_OR_0(lock, fl_owner) | READ_OR_0(core, flc_owner);
  into->file = READ_OR_0(lock, fl_file) | READ_OR_0(core, flc_file);
  into->flags = READ_OR_0(lock, fl_flags) | READ_OR_0(core, flc_flags);
  into->type = READ_OR_0(lock, fl_type) | READ_OR_0(core, flc_type);
  into->start = READ_OR_0(lock, fl_start);
  into->end = READ_OR_0(lock, fl_end);
  into->inode = (__u64)inode;
  into->inode_number = READ_OR_0(inode, i_ino);
  into->sleeps = BPF_CORE_READ(task, nvcsw);
  into->written_bytes = READ_OR_0((struct task_struct___asked*)task, ioac.wchar);
}

static __always_inline int note_answer(struct inode* inode, void* lock, int result) {
  // Between two tries a thread may log a line, but one that writes more is getting on with its work.
  enum { REFUSED = -11, UNLOCK = 2, MOST_LOGGED_BYTES = 512 };
  charge(PRICE_OF_GLANCE);
  const __u32 tid = bpf_get_current_pid_tgid();
  struct refusal* last = bpf_map_lookup_elem(&refusals, &tid);
  if (!lock || (!last && result != REFUSED)) return 0;
  charge(PRICE_OF_BPF_CALL);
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
