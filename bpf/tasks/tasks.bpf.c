// Gives every task its state, decides whether it is watched, and announces its life to user space.
#include "bpf/tasks/names.bpf.h"
#include "bpf/tasks/process_sizes.bpf.h"

// Pids are as kerntop's pid namespace sees them.
const volatile __s32 own_pids[2] = {0, 0};
const volatile __s32 command_pid = 0;
const volatile bool filter_by_pid = false;
const volatile char comm_prefix[COMM_BYTES] = {0};
const volatile __s32 filter_cgroup_level = 0;
const volatile __u64 filter_cgroup_hash = 0;
const volatile bool use_memory_cgroup = false;

// Learned from the task that runs the first scan.
__u32 own_level;
void* own_namespace;
int own_global_pid;

typedef struct {
  __u32 val;
} kuid_t;

struct cred___user {
  kuid_t euid;
} __attribute__((preserve_access_index));

struct task_struct___parent {
  struct task_struct* real_parent;
  __u64 parent_exec_id;
  __u64 self_exec_id;
  struct cred___user* real_cred;
} __attribute__((preserve_access_index));

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, __s32);
  __type(value, __u8);
} wanted_pids SEC(".maps");

static __always_inline struct upid* upid_at(struct pid* pid, __u32 level) {
  return (struct upid*)((char*)__builtin_preserve_access_index(&pid->numbers) +
                        level * bpf_core_type_size(struct upid));
}

static __always_inline __s32 local_id(struct task_struct* task) {
  if (READ(task, thread_pid, level) < own_level) return 0;
  struct upid* upid = upid_at(BPF_CORE_READ(task, thread_pid), own_level);
  return BPF_CORE_READ(upid, ns) == own_namespace ? BPF_CORE_READ(upid, nr) : 0;
}

struct path_hash {
  struct cgroup* cgroup;
  const char* next;
  __u64 hash;
};

// One byte of one name, or one step towards the root.
static long hash_step(__u32 index, struct path_hash* walk) {
  struct cgroup* cgroup = walk->cgroup;
  const int level = BPF_CORE_READ(cgroup, level);
  if (level == 0) return 1;
  char byte = 0;
  if (level <= filter_cgroup_level) {
    if (!walk->next) walk->next = BPF_CORE_READ(cgroup, kn, name);
    bpf_probe_read_kernel(&byte, 1, walk->next++);
    walk->hash = PATH_HASH_STEP(walk->hash, byte);
  }
  if (byte) return 0;
  walk->cgroup = parent_cgroup(cgroup);
  walk->next = 0;
  return 0;
}

// By name, so that a service stays watched when it restarts in a new cgroup at the same path.
static __always_inline bool in_filter_cgroup(struct cgroup* cgroup) {
  if (!filter_cgroup_level) return true;
  struct path_hash walk = {cgroup, 0, 1};
  REPEAT(2 * PATH_BYTES, 512, hash_step, &walk);
  return walk.hash == filter_cgroup_hash;
}

// User space matches the rest of the pattern.
static __always_inline bool has_comm_prefix(const char* comm) {
  for (int index = 0; index < COMM_BYTES && comm_prefix[index]; ++index) {
    if (comm[index] != comm_prefix[index]) return false;
  }
  return true;
}

static __always_inline __u32 user_of(struct task_struct* task) {
  return READ((struct task_struct___parent*)task, real_cred, euid.val);
}

// kerntop's helpers and theirs. The children that a shell had before it became kerntop are not among them.
static __always_inline bool descends_from_kerntop(struct task_struct* task) {
  for (int depth = 0; depth < 3; ++depth) {
    struct task_struct___parent* child = (void*)task;
    task = READ(child, real_parent);
    if (READ(task, tgid) != own_global_pid) continue;
    return READ(child, parent_exec_id) == READ((struct task_struct___parent*)task, self_exec_id);
  }
  return false;
}

static __always_inline bool is_wanted(const struct task_state* state, const struct task_record* record) {
  if (command_pid && !state->from_command) return false;
  if (filter_by_pid) return bpf_map_lookup_elem(&wanted_pids, &record->pid) != 0;
  return record->pid == 0 || (record->pid != own_pids[0] && record->pid != own_pids[1]);
}

static __always_inline __u64 rss_pages(struct mm_struct* mm) {
  return COUNTED_PAGES(mm, PAGES_OF_FILES) + COUNTED_PAGES(mm, PAGES_ANONYMOUS) +
         COUNTED_PAGES(mm, PAGES_OF_SHMEM);
}

// At exit, older kernels have already dropped the mm and moved its peak into `signal`.
static __always_inline void measure_size(struct task_struct* task, struct size_record* size) {
  struct mm_struct* mm = BPF_CORE_READ(task, mm);
  size->rss_pages = mm ? rss_pages(mm) : 0;
  const __u64 this_program = mm ? READ_IF_THERE(mm, hiwater_rss) : 0;
  const __u64 earlier = HAS(signal_struct, maxrss) ? READ(task, signal, maxrss) : 0;
  const __u64 peak = this_program > earlier ? this_program : earlier;
  size->peak_rss_pages = peak > size->rss_pages ? peak : size->rss_pages;
}

// Fills in the record and judges the task afresh. `new_comm` is a name that it is about to take.
static __always_inline void describe(struct task_struct* task, struct task_state* state, const char* new_comm,
                                     struct task_record* record) {
  struct task_struct* leader = READ(task, group_leader);
  struct cgroup* cgroup = use_memory_cgroup ? memory_cgroup_of(task) : BPF_CORE_READ(task, cgroups, dfl_cgrp);
  if (state->key <= OUTSIDE_TASK_KEY) state->key = key_of(task);
  record->type = ANNOUNCE_TASK;
  record->key = state->key;
  record->process_key = key_of(leader);
  record->time_ns = bpf_ktime_get_ns();
  record->start_ns = task->start_time;
  record->cgroup = name_cgroup(cgroup);
  record->global_tid = task->pid;
  record->tid = local_id(task);
  record->pid = local_id(leader);
  record->parent_pid = local_id(READ((struct task_struct___parent*)leader, real_parent, group_leader));
  record->uid = user_of(leader);
  bpf_probe_read_kernel_str(record->comm, COMM_BYTES, new_comm ? new_comm : task->comm);
  if (task->pid == task->tgid) {
    __builtin_memcpy(record->process_comm, record->comm, COMM_BYTES);
  } else {
    bpf_core_read_str(record->process_comm, COMM_BYTES, &leader->comm);
  }

  const bool watched = is_wanted(state, record) &&
                       (command_pid || filter_by_pid || !descends_from_kerntop(task)) &&
                       has_comm_prefix(record->process_comm) && in_filter_cgroup(cgroup);
  if (watched && !state->watched) {
    stop_clock(state);
    state->reclaim_depth = 0;
    state->fault_open = FAULT_CLOSED;
    state->io_since_ns = 0;
    state->watched_since_ns = record->time_ns;
  }
  state->watched = watched;
  record->watched_since_ns = state->watched_since_ns;
  record->flags |= watched * TASK_FLAG_WATCHED;
}

static __always_inline struct task_state* adopt(struct task_struct* task) {
  if (!own_namespace) return 0;
  struct task_state* state = create_state(task);
  if (!state) count_lost();
  return state;
}

static __always_inline int announce(struct task_struct* task, struct task_state* state, const char* new_comm,
                                    __u32 flags) {
  if (!state) return 0;
  struct task_record record = {.flags = flags};
  describe(task, state, new_comm, &record);
  if (flags & TASK_FLAG_EXITED) {
    struct size_record size;
    measure_size(task, &size);
    record.peak_rss_pages = size.peak_rss_pages;
  }
  if (publish(&announcements, &record, sizeof record) != 0) count_lost();
  return 0;
}

// Unlike sched_process_fork, this also fires for io_uring's workers.
SEC("tp_btf/task_newtask")
int BPF_PROG(on_fork, struct task_struct* child) {
  charge(PRICE_OF_TASK_EVENT);
  drop_state(child);
  struct task_state* state = adopt(child);
  const struct task_state* parent = state_of(current_task());
  if (state && parent) state->from_command = parent->from_command;
  return announce(child, state, 0, 0);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct* task) {
  charge(PRICE_OF_TASK_EVENT);
  struct task_state* state = adopt(task);
  if (state && command_pid && local_id(task) == command_pid) state->from_command = true;
  return announce(task, state, 0, TASK_FLAG_EXECED);
}

SEC("tp_btf/task_rename")
int BPF_PROG(on_rename, struct task_struct* task, const char* comm) {
  charge(PRICE_OF_TASK_EVENT);
  const bool judged_by_name = comm_prefix[0] && task->pid == task->tgid && task->signal->nr_threads > 1;
  return announce(task, state_of(task), comm, judged_by_name * TASK_FLAG_SIBLINGS_CHANGED);
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_move, struct cgroup* cgroup, const char* path, struct task_struct* task, bool whole_process) {
  charge(PRICE_OF_TASK_EVENT);
  return announce(task, state_of(task), 0,
                  (whole_process && task->signal->nr_threads > 1) * TASK_FLAG_SIBLINGS_CHANGED);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct* task) {
  // Once more for the hook below, and the one that counts how processes end.
  charge(2 * PRICE_OF_TASK_EVENT);
  const bool last = task->signal->live.counter == 0;
  return announce(task, state_of(task), 0, TASK_FLAG_EXITED | last * TASK_FLAG_PROCESS_EXITED);
}

// The hook above comes before a task closes its files, where it can hang for ever.
SEC("tp_btf/sched_process_free")
int BPF_PROG(on_free, struct task_struct* task) {
  // This runs in an interrupt, where older kernels may refuse the look-up.
  const struct task_state* state = state_of(task);
  struct gone_record record = {ANNOUNCE_GONE, 0, state ? state->key : key_of(task), bpf_ktime_get_ns()};
  drop_state(task);
  if (publish(&announcements, &record, sizeof record) != 0) count_lost();
  return 0;
}

SEC("iter/task")
int scan(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!own_namespace) {
    struct task_struct* reader = current_task();
    struct pid* pid = BPF_CORE_READ(reader, thread_pid);
    own_global_pid = READ(reader, tgid);
    own_level = BPF_CORE_READ(pid, level);
    struct upid* upid = upid_at(pid, own_level);
    own_namespace = BPF_CORE_READ(upid, ns);
  }
  if (!task || task->exit_state) return 0;
  struct task_state* state = adopt(task);
  if (!state) return 0;
  struct task_record record = {};
  describe(task, state, 0, &record);
  bpf_seq_write(context->meta->seq, &record, sizeof record);
  return 0;
}

// No tracepoint tells of setuid().
SEC("iter/task")
int users(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || task->pid != task->tgid) return 0;
  const struct user_record record = {key_of(task), user_of(task)};
  bpf_seq_write(context->meta->seq, &record, sizeof record);
  return 0;
}

SEC("iter/task")
int sizes(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  // A leader may exit before its threads.
  if (!task || !task->mm || (task->pid != task->tgid && task->group_leader->mm)) return 0;
  const struct task_state* state = watched_state(task);
  if (!state) return 0;
  struct size_record size = {.key = state->key};
  measure_size(task, &size);
  bpf_seq_write(context->meta->seq, &size, sizeof size);
  return 0;
}

__u32 loose_end = 0;

// For after a hook has come off: the event that would have ended a stretch will not be seen.
SEC("iter/task")
int forget(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  struct task_state* state = task ? state_of(task) : 0;
  if (!state) return 0;
  if (loose_end == LOOSE_LOCK_WAIT)
    state->lock.address = state->spin_address = state->cpu_mark_ns[CPU_LOCK] = 0;
  if (loose_end == LOOSE_USER_LOCK_WAIT) state->user_wait.address = 0;
  if (loose_end == LOOSE_RECLAIM) state->cpu_mark_ns[CPU_RECLAIM] = state->reclaim_depth = 0;
  return 0;
}

SEC("iter/task")
int counters(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  const struct task_state* state = task ? watched_state(task) : 0;
  if (!state) return 0;
  const struct counter_record record = {
      state->key,
      task->start_time,
      {task->maj_flt, FIELD_OR(task, ioac.syscr, ~0ULL), FIELD_OR(task, ioac.syscw, ~0ULL),
       FIELD_OR(task, ioac.rchar, ~0ULL), FIELD_OR(task, ioac.wchar, ~0ULL)}};
  bpf_seq_write(context->meta->seq, &record, sizeof record);
  return 0;
}
