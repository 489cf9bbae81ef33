// Lists the limits of each watched task's cgroup and of its ancestors. Unlike cgroupfs, this takes no lock
// and needs no mount.
#pragma once

#include "bpf/tasks/cgroup_limits.h"
#include "bpf/tasks/names.bpf.h"
#include "bpf/tasks/process_sizes.bpf.h"

enum memcg_memory_event { MEMCG_HIGH, MEMCG_MAX };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
// clang-format off
struct page_counter { atomic64_t usage; unsigned long high; unsigned long max; };
struct mem_cgroup___limits { struct page_counter memory; atomic64_t memory_events_local[1]; };
struct cfs_bandwidth { __s64 period; __u64 quota; int nr_throttled; };
struct task_group { struct cgroup_subsys_state css; struct task_group *parent; struct cfs_bandwidth cfs_bandwidth; };
struct task_struct___limits { struct task_group *sched_task_group; };
// clang-format on
#pragma clang attribute pop

enum { MOST_CGROUP_LEVELS = 32, MOST_BASIC_CGROUP_LEVELS = 8 };
// Anything above this stands for no limit.
#define MOST_LIMITED_PAGES (1ULL << 40)

static __always_inline bool has_memory_limits(void) {
  return HAS(css_set, subsys) && HAS(mem_cgroup___limits, memory.max) &&
         HAS(mem_cgroup___limits, memory.high) && HAS(mem_cgroup___limits, memory.usage.counter) &&
         HAS(mem_cgroup___limits, memory_events_local);
}

static __always_inline bool has_cpu_limits(void) {
  return HAS(task_struct___limits, sched_task_group) && HAS(task_group, css) && HAS(task_group, parent) &&
         HAS(task_group, cfs_bandwidth.quota) && HAS(task_group, cfs_bandwidth.period) &&
         HAS(task_group, cfs_bandwidth.nr_throttled);
}

// A controller's state comes first in its structure.
static __always_inline struct cgroup_subsys_state* memory_state_of(struct task_struct* task) {
  if (!has_memory_limits()) return 0;
  struct css_set* set = BPF_CORE_READ(task, cgroups);
  return memory_controller(__builtin_preserve_access_index(&set->subsys));
}

struct limit_walk {
  struct seq_file* output;
  void* group;
  struct limit_record record;
};

static long cpu_limit_step(__u32 level, struct limit_walk* walk) {
  struct task_group* group = walk->group;
  walk->group = BPF_CORE_READ(group, parent);
  if (!walk->group) return 1;
  walk->record.value = BPF_CORE_READ(group, cfs_bandwidth.quota);
  if (walk->record.value == ~0ULL) return 0;
  walk->record.cgroup = name_cgroup(BPF_CORE_READ(group, css.cgroup));
  walk->record.period_ns = BPF_CORE_READ(group, cfs_bandwidth.period);
  walk->record.hits = BPF_CORE_READ(group, cfs_bandwidth.nr_throttled);
  bpf_seq_write(walk->output, &walk->record, sizeof walk->record);
  return 0;
}

static __always_inline void report_memory_limit(struct limit_walk* walk, struct mem_cgroup___limits* group,
                                                enum limit_type type, __u64 pages, __u64 event) {
  if (pages > MOST_LIMITED_PAGES) return;
  walk->record.type = type;
  walk->record.value = pages << page_shift;
  walk->record.hits = read_word((__u64*)__builtin_preserve_access_index(&group->memory_events_local) + event);
  bpf_seq_write(walk->output, &walk->record, sizeof walk->record);
}

static long memory_limit_step(__u32 level, struct limit_walk* walk) {
  struct cgroup_subsys_state* state = walk->group;
  struct mem_cgroup___limits* group = walk->group;
  walk->group = BPF_CORE_READ(state, parent);
  if (!walk->group) return 1;
  const __u64 max = BPF_CORE_READ(group, memory.max);
  const __u64 high = BPF_CORE_READ(group, memory.high);
  if (max > MOST_LIMITED_PAGES && high > MOST_LIMITED_PAGES) return 0;
  walk->record.cgroup = name_cgroup(BPF_CORE_READ(state, cgroup));
  walk->record.used_bytes = BPF_CORE_READ(group, memory.usage.counter) << page_shift;
  report_memory_limit(walk, group, LIMIT_MEMORY_MAX, max,
                      bpf_core_enum_value(enum memcg_memory_event, MEMCG_MAX));
  report_memory_limit(walk, group, LIMIT_MEMORY_HIGH, high,
                      bpf_core_enum_value(enum memcg_memory_event, MEMCG_HIGH));
  return 0;
}

// Neighbours in the list of tasks are mostly in the same cgroups. User space clears this before a walk.
__u64 listed_cgroups;
__u64 listed_task;

SEC("iter/task")
int list_limits(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || !task->mm) return 0;
  const __u64 cgroups = (__u64)BPF_CORE_READ(task, cgroups);
  // A task whose records did not fit is asked for again.
  const bool listed = cgroups == listed_cgroups && task->pid != listed_task;
  const struct task_state* state = !listed || task->pid == task->tgid ? state_of(task) : 0;
  if (!state) return 0;
  struct limit_walk walk = {context->meta->seq, 0, {.task = state->key, .type = LIMIT_PROCESS_SIZE}};
  if (task->pid == task->tgid) {
    struct mm_struct* mm = task->mm;
    const __s64 pages = COUNTED_PAGES(mm, PAGES_ANONYMOUS) + COUNTED_PAGES(mm, PAGES_SWAPPED) +
                        COUNTED_PAGES(mm, PAGES_OF_SHMEM);
    walk.record.value = pages << page_shift;
    bpf_seq_write(walk.output, &walk.record, sizeof walk.record);
  }
  if (listed || !state->watched) return 0;
  listed_cgroups = cgroups;
  listed_task = task->pid;
  if (has_cpu_limits()) {
    walk.record.type = LIMIT_CPU_MAX;
    walk.group = BPF_CORE_READ((struct task_struct___limits*)task, sched_task_group);
    REPEAT(MOST_CGROUP_LEVELS, MOST_BASIC_CGROUP_LEVELS, cpu_limit_step, &walk);
  }
  walk.group = memory_state_of(task);
  if (has_memory_limits()) REPEAT(MOST_CGROUP_LEVELS, MOST_BASIC_CGROUP_LEVELS, memory_limit_step, &walk);
  return 0;
}
