// Recognises the commonest storm of minor faults: a thread that fills new anonymous memory in order. Such a
// fault cannot be major, so it needs neither a reading of the clock nor the task's state.
#pragma once

#include "bpf/mappings.bpf.h"

// Looking a mapping up costs as much as this many faults save.
enum { FAULTS_BEFORE_LOOK_UP = 8 };

// The latest faults on a CPU, for as long as one thread takes them with its mappings unchanged.
struct fault_run {
  __u64 thread;  // its start time
  __u32 faults;  // the kernel's count for it, when the last one began
  __u32 mappings_version;
  __u64 page;
  __u64 in_order;
  __u64 fresh_start;  // a mapping that has nothing to wait for, or an empty range
  __u64 fresh_end;
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct fault_run);
} fault_runs SEC(".maps");

// Linux 6.4 began to count changes to a process's mappings, and 6.14 changed the counter's type.
static __always_inline bool read_mappings_version(struct mm_struct* mm, __u32* version) {
  struct mm_struct___plain_count* old = (void*)mm;
  if (bpf_core_field_exists(mm->mm_lock_seq.sequence)) {
    *version = mm->mm_lock_seq.sequence;
  } else if (bpf_core_field_exists(old->mm_lock_seq)) {
    *version = old->mm_lock_seq;
  } else {
    return false;
  }
  return true;
}

static __always_inline bool is_plain_anonymous(struct vm_area_struct* vma) {
  if (!vma || BPF_CORE_READ(vma, vm_ops)) return false;
  return !bpf_core_field_exists(vma->vm_userfaultfd_ctx.ctx) || !BPF_CORE_READ(vma, vm_userfaultfd_ctx.ctx);
}

static __always_inline bool is_fresh_page(struct task_struct* task, __u64 address) {
  const __u32 zero = 0;
  struct fault_run* run = bpf_map_lookup_elem(&fault_runs, &zero);
  struct mm_struct* mm = task->mm;
  __u32 version = 0;
  if (!run || !mm || !read_mappings_version(mm, &version) || has_swapped(mm)) return false;

  const __u32 faults = task->min_flt + task->maj_flt;
  if (run->thread != task->start_time || run->faults + 1 != faults || run->mappings_version != version)
    *run = (struct fault_run){.thread = task->start_time, .mappings_version = version};
  run->faults = faults;
  if (address >= run->fresh_start && address < run->fresh_end) return true;

  const __u64 page = address >> page_shift;
  run->fresh_end = 0;
  run->in_order = page == run->page + 1 ? run->in_order + 1 : 0;
  run->page = page;
  if (run->in_order != FAULTS_BEFORE_LOOK_UP) return false;
  struct vm_area_struct* vma = walk_to_mapping(task, address);
  if (!is_plain_anonymous(vma)) return false;
  run->fresh_start = BPF_CORE_READ(vma, vm_start);
  run->fresh_end = BPF_CORE_READ(vma, vm_end);
  // Should a race make one of these faults major after all, it must not get an earlier one's start.
  struct task_state* state = state_of(task);
  if (state) state->fault_open = FAULT_CLOSED;
  return true;
}
