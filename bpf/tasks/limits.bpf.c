// Lists cgroups' limits, and reports OOM kills. The kernel sends its signal and then marks the victim, in one
// breath and as the task that asked for the memory. Either alone is no kill: a task that is dying anyway is
// marked too.
#include "bpf/tasks/cgroup_limits.bpf.h"

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 128 << 10);
} oom_kills SEC(".maps");

// No tracepoint says why the killer runs, but its callers do.
struct {
  __uint(type, BPF_MAP_TYPE_STACK_TRACE);
  __uint(max_entries, 256);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, OOM_STACK_DEPTH * sizeof(__u64));
} oom_stacks SEC(".maps");

enum cgroup_subsys_id___cpuset { cpuset_cgrp_id___cpuset };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
// clang-format off
struct mempolicy { unsigned short mode; struct { unsigned long bits[1]; } nodes; };
struct task_struct___nodes { struct { unsigned long bits[1]; } mems_allowed; struct mempolicy *mempolicy; };
// clang-format on
#pragma clang attribute pop

struct kernel_kill {
  __u64 victim;  // its task_struct
  __u64 sender;  // its pid
  struct oom_record record;
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct kernel_kill);
} kernel_kills SEC(".maps");

static __always_inline struct kernel_kill* latest_kill(void) {
  const __u32 zero = 0;
  return bpf_map_lookup_elem(&kernel_kills, &zero);
}

SEC("tp_btf/signal_generate")
int BPF_PROG(on_signal_sent, int signal, void* information, struct task_struct* task) {
  enum { KILL = 9, SENT_BY_KERNEL = 1 };
  charge(PRICE_OF_GLANCE);
  if (signal != KILL || read_word(&(__u64){(__u64)information}) != SENT_BY_KERNEL) return 0;
  struct kernel_kill* kill = latest_kill();
  const struct task_state* victim = state_of(task);
  const struct task_state* sender = state_of(current_task());
  if (!kill || !victim) return 0;
  struct mm_struct* mm = task->mm;
  const __s64 pages = COUNTED_PAGES(mm, PAGES_OF_FILES) + COUNTED_PAGES(mm, PAGES_ANONYMOUS) +
                      COUNTED_PAGES(mm, PAGES_OF_SHMEM);
  kill->victim = (__u64)task;
  kill->sender = bpf_get_current_pid_tgid();
  kill->record =
      (struct oom_record){bpf_ktime_get_ns(), victim->key, sender ? sender->key : 0, pages << page_shift};
  return 0;
}

struct fullest {
  void* group;
  struct cgroup* cgroup;
  __s64 room;
  __u64 limit;
};

static long fullest_step(__u32 level, struct fullest* walk) {
  struct cgroup_subsys_state* state = walk->group;
  struct mem_cgroup___limits* group = walk->group;
  walk->group = BPF_CORE_READ(state, parent);
  if (!walk->group) return 1;
  const __u64 limit = BPF_CORE_READ(group, memory.max);
  const __s64 room = limit - BPF_CORE_READ(group, memory.usage.counter);
  if (room < walk->room) *walk = (struct fullest){walk->group, BPF_CORE_READ(state, cgroup), room, limit};
  return 0;
}

static __always_inline void note_nodes(struct task_struct* trigger, struct oom_record* record) {
  enum { BOUND = 2 };
  struct task_struct___nodes* task = (void*)trigger;
  if (bpf_core_field_exists(task->mems_allowed.bits) && HAS(css_set, subsys) &&
      bpf_core_enum_value_exists(enum cgroup_subsys_id___cpuset, cpuset_cgrp_id___cpuset)) {
    struct css_set* set = BPF_CORE_READ(trigger, cgroups);
    struct cgroup_subsys_state* cpuset =
        (void*)read_word((__u64*)__builtin_preserve_access_index(&set->subsys) +
                         bpf_core_enum_value(enum cgroup_subsys_id___cpuset, cpuset_cgrp_id___cpuset));
    record->cpuset_nodes = BPF_CORE_READ(task, mems_allowed.bits[0]);
    record->cpuset_cgroup = name_cgroup(BPF_CORE_READ(cpuset, cgroup));
  }
  if (!bpf_core_field_exists(task->mempolicy) || !HAS(mempolicy, mode) || !HAS(mempolicy, nodes.bits)) return;
  struct mempolicy* policy = BPF_CORE_READ(task, mempolicy);
  if (policy && BPF_CORE_READ(policy, mode) == BOUND)
    record->policy_nodes = BPF_CORE_READ(policy, nodes.bits[0]);
}

// Its arguments differ from kernel to kernel.
SEC("tp_btf/mark_victim")
int on_oom_victim(void* context) {
  enum { MOST_DELAY_NS = 200000000 };
  struct kernel_kill* kill = latest_kill();
  if (!kill || kill->sender != bpf_get_current_pid_tgid() ||
      bpf_ktime_get_ns() - kill->record.time_ns > MOST_DELAY_NS)
    return 0;
  kill->sender = 0;
  struct fullest walk = {memory_state_of((void*)kill->victim), 0, MOST_LIMITED_PAGES, 0};
  if (has_memory_limits()) REPEAT(MOST_CGROUP_LEVELS, MOST_BASIC_CGROUP_LEVELS, fullest_step, &walk);
  kill->record.limit_cgroup = name_cgroup(walk.cgroup);
  kill->record.limit_bytes = walk.limit << page_shift;
  kill->record.room_bytes = walk.room << page_shift;
  note_nodes(current_task(), &kill->record);
  kill->record.stack = bpf_get_stackid(context, &oom_stacks, BPF_F_REUSE_STACKID);
  if (bpf_ringbuf_output(&oom_kills, &kill->record, sizeof kill->record, 0) != 0) count_lost();
  return 0;
}

// A kernel that is built without a controller has nothing to tell of it.
SEC("raw_tp")
int gaps(void* context) {
  return GAP_UNLESS(CPU_LIMITS, has_cpu_limits() || !HAS(task_group, cfs_bandwidth.quota)) |
         GAP_UNLESS(MEMORY_LIMITS, has_memory_limits() || !bpf_core_type_exists(struct mem_cgroup___limits)) |
         GAP_UNLESS(PROCESS_SIZES, knows_process_sizes());
}
