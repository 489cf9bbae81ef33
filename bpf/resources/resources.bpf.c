// Counts how processes end and, for a moment at a time, which calls are refused for lack of something.
#include "bpf/resources/census.bpf.h"
#include "bpf/resources/descriptors.bpf.h"

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, MOST_EXIT_TALLIES);
  __type(key, struct exit_key);
  __type(value, struct exit_tally);
} exit_tallies SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, MOST_REFUSAL_TALLIES);
  __type(key, struct refusal_key);
  __type(value, __u64);
} refusal_tallies SEC(".maps");

static __always_inline struct task_struct* parent_of(struct task_struct* task) {
  return BPF_CORE_READ((struct task_struct___resources*)task, real_parent, group_leader);
}

// Wrappers such as `sh -c` and `timeout` come and go with their child. The starter is the one that stays.
static __always_inline struct task_struct* starter_of(struct task_struct* parent, __u64 start_ns) {
  enum { MOST_WRAPPERS = 4, WRAPPER_LEAD_NS = 500000000 };
  for (int depth = 0; depth < MOST_WRAPPERS; ++depth) {
    if (BPF_CORE_READ(parent, start_time) + WRAPPER_LEAD_NS < start_ns) break;
    parent = parent_of(parent);
  }
  return parent;
}

static __always_inline bool knows_exit_statuses(void) {
  return HAS(signal_struct___limits, group_exit_code) && HAS(task_struct___resources, exit_code) &&
         HAS(css_set, dfl_cgrp);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_process_end, struct task_struct* task) {
  enum { ONLY_FORKED = 0x40 };
  if (!knows_exit_statuses() || task->signal->live.counter != 0 || (task->flags & PROCESS_KERNEL_THREAD) ||
      !watched_state(task))
    return 0;
  struct task_struct___resources* more = (void*)task;
  struct task_struct* leader = READ(task, group_leader);
  struct task_struct* parent = parent_of(task);
  struct task_struct* starter = starter_of(parent, READ(leader, start_time));
  struct exit_key key = {key_from(BPF_CORE_READ(starter, start_time), BPF_CORE_READ(starter, pid))};
  // By its name, since a unit gets a new cgroup at each restart.
  __u64 name[8] = {};
  bpf_probe_read_kernel_str(name, sizeof name, BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, name));
  for (int word = 0; word < 8; ++word) key.cgroup = mix(key.cgroup, name[word]);
  bpf_core_read_str(key.comm, COMM_BYTES, &leader->comm);

  const struct exit_tally none = {};
  bpf_map_update_elem(&exit_tallies, &key, &none, BPF_NOEXIST);
  struct exit_tally* tally = bpf_map_lookup_elem(&exit_tallies, &key);
  if (!tally) return 0;
  __sync_fetch_and_add(&tally->exits, 1);
  const int status = READ(more, signal, group_exit_code) ?: more->exit_code;
  if (status == 0) return 0;
  tally->process = key_of(leader);
  tally->lived_ns = bpf_ktime_get_ns() - READ(leader, start_time);
  tally->status = status;
  tally->only_forked = (READ(leader, flags) & ONLY_FORKED) != 0;
  tally->parent_comm[0] = 0;
  if (parent != starter) bpf_core_read_str(tally->parent_comm, COMM_BYTES, &parent->comm);
  __sync_fetch_and_add(&tally->failures, 1);
  return 0;
}

// EAGAIN means a limit only from the first of these, and ENOMEM only from the second. User space sets them.
const volatile __u32 starting_calls[6] = {};
const volatile __u32 mapping_calls[4] = {};

static __always_inline bool is_a_refusal(long error, __u32 call) {
  enum { AGAIN = 11, NO_MEMORY = 12, NO_FILES = 23, NO_DESCRIPTORS = 24, NO_SPACE = 28, NO_ADDRESS = 99 };
  enum { ADDRESS_IN_USE = 98 };
  for (int index = 0; index < 6; ++index) {
    if (error == AGAIN && call == starting_calls[index]) return true;
  }
  for (int index = 0; index < 4; ++index) {
    if (error == NO_MEMORY && call == mapping_calls[index]) return true;
  }
  return error == NO_FILES || error == NO_DESCRIPTORS || error == NO_SPACE || error == NO_ADDRESS ||
         error == ADDRESS_IN_USE;
}

static __always_inline __u32 device_of_descriptor(struct task_struct* task, __u64 number) {
  struct fdtable* table = BPF_CORE_READ(task, files, fdt);
  if (!knows_open_files() || number >= BPF_CORE_READ(table, max_fds)) return 0;
  struct file* file = (void*)read_word(BPF_CORE_READ(table, fd) + number);
  return BPF_CORE_READ(file, f_inode, i_sb, s_dev);
}

// Every call on the machine passes here, so it is attached only briefly, and only on suspicion.
SEC("raw_tp")
int on_call_end(struct bpf_raw_tracepoint_args* context) {
  enum { NO_SPACE = 28, LARGEST_ERROR = 99 };
  charge(PRICE_OF_GLANCE);
  const long result = context->args[1];
  if (result >= 0 || result < -LARGEST_ERROR) return 0;
#if defined(__TARGET_ARCH_arm64)
  const __u32 call = BPF_CORE_READ((struct pt_regs___aarch64*)context->args[0], syscallno);
  const __u32 first = BPF_CORE_READ((struct pt_regs___first*)context->args[0], orig_x0);
#else
  const __u32 call = BPF_CORE_READ((struct pt_regs___x86*)context->args[0], orig_ax);
  const __u32 first = BPF_CORE_READ((struct pt_regs___x86*)context->args[0], di);
#endif
  if (!is_a_refusal(-result, call)) return 0;
  struct task_struct* task = (void*)bpf_get_current_task();
  struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  const struct refusal_key key = {key_from(BPF_CORE_READ(leader, start_time), BPF_CORE_READ(leader, pid)),
                                  result == -NO_SPACE ? device_of_descriptor(task, first) : 0, -result, call};
  const __u64 none = 0;
  bpf_map_update_elem(&refusal_tallies, &key, &none, BPF_NOEXIST);
  __u64* count = bpf_map_lookup_elem(&refusal_tallies, &key);
  if (count) __sync_fetch_and_add(count, 1);
  return 0;
}

// A kernel that is built without a controller has nothing to tell of it.
SEC("raw_tp")
int gaps(void* context) {
  return GAP_UNLESS(TASK_LIMITS, knows_own_limits() &&
                                     (knows_pids_limits() || !bpf_core_type_exists(struct pids_cgroup))) |
         GAP_UNLESS(MEMORY_LIMITS,
                    knows_memory_limits() || !bpf_core_type_exists(struct mem_cgroup___limit)) |
         GAP_UNLESS(PROCESS_SIZES, knows_process_sizes()) | GAP_UNLESS(NAMESPACES, knows_namespaces()) |
         GAP_UNLESS(OPEN_FILES, knows_open_files()) | GAP_UNLESS(EXIT_STATUSES, knows_exit_statuses());
}
