// Lists cgroups' limits, and reports OOM kills. The kernel sends its signal and then marks the victim, in one
// breath and as the task that asked for the memory. Either alone is no kill: a task that is dying anyway is
// marked too.
#include "bpf/tasks/cgroup_limits.bpf.h"

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 64 << 10);
} oom_kills SEC(".maps");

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
  kill->record = (struct oom_record){bpf_ktime_get_ns(), victim->key, sender ? sender->key : 0,
                                     pages > 0 ? pages << page_shift : 0};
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

// Its arguments differ from kernel to kernel.
SEC("tp_btf/mark_victim")
int on_oom_victim(void* context) {
  // No charge that can end in a kill is larger than a batch, but others free pages meanwhile.
  enum { MOST_ROOM_PAGES = 512, MOST_DELAY_NS = 200000000 };
  struct kernel_kill* kill = latest_kill();
  if (!kill || kill->sender != bpf_get_current_pid_tgid() ||
      bpf_ktime_get_ns() - kill->record.time_ns > MOST_DELAY_NS)
    return 0;
  kill->sender = 0;
  struct fullest walk = {memory_state_of((void*)kill->victim), 0, MOST_ROOM_PAGES, 0};
  if (has_memory_limits()) REPEAT(MOST_CGROUP_LEVELS, MOST_BASIC_CGROUP_LEVELS, fullest_step, &walk);
  kill->record.limit_cgroup = name_cgroup(walk.cgroup);
  kill->record.limit_bytes = walk.limit << page_shift;
  if (bpf_ringbuf_output(&oom_kills, &kill->record, sizeof kill->record, 0) != 0) count_lost();
  return 0;
}
