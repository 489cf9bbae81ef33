// Lets walks pass quickly over threads that have not woken since the last one.
#pragma once

#include "bpf/tasks/task_state.bpf.h"

// Threads that a walk found still asleep, by tid. Most threads are, and reaching a task's own state takes
// several trips to memory. One whose slot another has taken just goes the long way.
enum { SLEEPER_SLOTS = 32768 };

struct sleeper {
  __u64 mark;
  __u64 key;
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, SLEEPER_SLOTS);
  __type(key, __u32);
  __type(value, struct sleeper);
} sleepers SEC(".maps");

// Changes as soon as a sleeping task is woken, stopped or frozen, and never changes back.
static __always_inline __u64 sleep_mark(struct task_struct* task) {
  return mix(mix(task->start_time, task->nvcsw + task->nivcsw), state_bits(task) << 1 | (task->on_cpu != 0));
}

static __always_inline struct sleeper* sleeper_slot(struct task_struct* task) {
  const __u32 slot = (__u32)task->pid % SLEEPER_SLOTS;
  return bpf_map_lookup_elem(&sleepers, &slot);
}
