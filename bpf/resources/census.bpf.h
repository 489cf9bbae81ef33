// Lists what each process uses and may use, and the threads that are running. It takes no lock.
#pragma once

#include "bpf/resources/resources.h"
#include "bpf/resources/types.h"
#include "bpf/tasks/names.bpf.h"
#include "bpf/tasks/process_sizes.bpf.h"

enum { MOST_LIMIT_LEVELS = 32, MOST_BASIC_LIMIT_LEVELS = 6 };

// The clock of the kernel's log, which drifts away from the monotonic one.
__u64 log_clock_ns;

static __always_inline bool knows_pids_limits(void) {
  return HAS(css_set, subsys) && HAS(pids_cgroup, counter) && HAS(pids_cgroup, limit);
}

static __always_inline bool knows_memory_limits(void) {
  return HAS(css_set, subsys) && HAS(mem_cgroup___limit, memory.usage) && HAS(mem_cgroup___limit, memory.max);
}

static __always_inline bool knows_own_limits(void) {
  return HAS(signal_struct___limits, rlim[0].rlim_cur) && HAS(task_struct___resources, real_cred) &&
         HAS(cred, uid.val);
}

static __always_inline bool knows_namespaces(void) {
  return HAS(task_struct___resources, nsproxy) && HAS(nsproxy, net_ns) && HAS(nsproxy, mnt_ns);
}

struct bit_count {
  const __u64* words;
  __u32 bits;
  __u32 seen;
  __u32 set;
};

static __always_inline __u32 bits_in(__u64 word) {
  word -= word >> 1 & 0x5555555555555555ULL;
  word = (word & 0x3333333333333333ULL) + (word >> 2 & 0x3333333333333333ULL);
  return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fULL) * 0x0101010101010101ULL >> 56;
}

static long count_step(__u32 index, struct bit_count* count) {
  count->set += bits_in(read_word(count->words + index));
  count->seen += 64;
  return 0;
}

// The table grows with the highest descriptor, so a small one spares the count.
static __always_inline __u32 descriptors_below(struct task_struct* task, __u32 limit) {
  enum { MOST_WORDS = 1 << 18, MOST_BASIC_WORDS = 1024 };
  struct fdtable___open* table = (void*)READ(task, files, fdt);
  const __u32 room = READ(table, max_fds);
  if (room < limit - limit / 4) return 0;
  struct bit_count count = {(void*)BPF_CORE_READ(table, open_fds), room < limit ? room : limit};
  const __u32 words = count.bits / 64;
  if (words > MOST_WORDS) return 0;
  REPEAT(words, MOST_BASIC_WORDS, count_step, &count);
  if (count.seen != words * 64) return 0;
  return count.set + bits_in(read_word(count.words + words) & ((1ULL << count.bits % 64) - 1));
}

struct limit_search {
  struct cgroup_subsys_state* state;
  struct cgroup_subsys_state* nearest;
  __u64 used;
  __u64 limit;
};

static __always_inline void keep_if_nearer(struct limit_search* search, struct cgroup_subsys_state* state,
                                           __u64 used, __u64 limit) {
  if (search->nearest && (__s64)(limit - used) >= (__s64)(search->limit - search->used)) return;
  search->nearest = state;
  search->used = used;
  search->limit = limit;
}

// A controller's state comes first in its structure, and the root sets no limit.
static long pids_step(__u32 level, struct limit_search* search) {
  struct cgroup_subsys_state* state = search->state;
  struct pids_cgroup* group = (void*)state;
  search->state = LOAD(state, parent);
  if (!search->state) return 1;
  keep_if_nearer(search, state, load_word(FIELD_ADDRESS(group->counter)),
                 load_word(FIELD_ADDRESS(group->limit)));
  return 0;
}

static long memory_step(__u32 level, struct limit_search* search) {
  struct cgroup_subsys_state* state = search->state;
  struct mem_cgroup___limit* group = (void*)state;
  search->state = LOAD(state, parent);
  if (!search->state) return 1;
  keep_if_nearer(search, state, load_word(FIELD_ADDRESS(group->memory.usage)), LOAD(group, memory.max));
  return 0;
}

static __always_inline struct nearest_limit found_limit(const struct limit_search* search) {
  struct cgroup_subsys_state* state = search->nearest;
  return (struct nearest_limit){name_cgroup(BPF_CORE_READ(state, cgroup)), search->used, search->limit};
}

static __always_inline void measure_pids(struct css_set* set, struct census_process* record) {
  enum { FORK_FAILED = 1, NO_LIMIT = 4 << 20 };
  if (!knows_pids_limits() || !bpf_core_enum_value_exists(enum cgroup_subsys_id___pids, pids_cgrp_id___pids))
    return;
  struct pids_cgroup* group =
      (void*)read_word((__u64*)FIELD_ADDRESS(set->subsys) +
                       bpf_core_enum_value(enum cgroup_subsys_id___pids, pids_cgrp_id___pids));
  struct pids_cgroup___early* early = (void*)group;
  if (!group) return;
  // Linux 6.11 began to count where the limit is, too.
  if (bpf_core_field_exists(early->events_limit)) {
    record->refused_forks = read_word(FIELD_ADDRESS(early->events_limit));
  } else if (bpf_core_field_exists(group->events_local)) {
    record->refused_forks = read_word((__u64*)FIELD_ADDRESS(group->events_local) + FORK_FAILED);
  }
  struct limit_search search = {(void*)group};
  REPEAT(MOST_LIMIT_LEVELS, MOST_BASIC_LIMIT_LEVELS, pids_step, &search);
  if (search.nearest && search.limit <= NO_LIMIT &&
      (record->refused_forks || search.used * 2 >= search.limit))
    record->pids = found_limit(&search);
}

static __always_inline void measure_memory_limit(struct css_set* set, struct census_process* record) {
  const __u64 no_limit = 1ULL << 40;
  if (!knows_memory_limits()) return;
  struct limit_search search = {memory_controller(FIELD_ADDRESS(set->subsys))};
  if (!search.state) return;
  REPEAT(MOST_LIMIT_LEVELS, MOST_BASIC_LIMIT_LEVELS, memory_step, &search);
  if (search.nearest && search.limit < no_limit) record->memory = found_limit(&search);
}

static __always_inline void measure_address_space(struct mm_struct* mm, struct census_process* record) {
  struct mm_struct___sizes* sizes = (void*)mm;
  record->shared_pages = COUNTED_PAGES(mm, PAGES_OF_SHMEM);
  record->swapped_pages = COUNTED_PAGES(mm, PAGES_SWAPPED);
  record->heap_pages = COUNTED_PAGES(mm, PAGES_ANONYMOUS) + record->swapped_pages;
  record->mappings = FIELD_OR(sizes, map_count, 0);
  record->table_bytes = FIELD_OR(sizes, pgtables_bytes.counter, 0);
  record->huge_pages = FIELD_OR(sizes, hugetlb_usage.counter, 0);
}

static __always_inline void measure_user(struct cred* cred, struct census_process* record) {
  record->uid = READ(cred, uid.val);
  if (!HAS(cred, ucounts) || !HAS(ucounts, ucount) ||
      !bpf_core_enum_value_exists(enum ucount_type, UCOUNT_INOTIFY_WATCHES))
    return;
  struct ucounts* counts = BPF_CORE_READ(cred, ucounts);
  const __u64* all = (void*)FIELD_ADDRESS(counts->ucount);
  record->inotify_instances =
      read_word(all + bpf_core_enum_value(enum ucount_type, UCOUNT_INOTIFY_INSTANCES));
  record->inotify_watches = read_word(all + bpf_core_enum_value(enum ucount_type, UCOUNT_INOTIFY_WATCHES));
}

static __always_inline void list_process(struct seq_file* output, struct task_struct* task) {
  enum { LIMIT_ON_TASKS = 6, LIMIT_ON_DESCRIPTORS = 7 };
  struct task_struct___resources* more = (void*)task;
  struct task_struct* parent = READ(more, real_parent, group_leader);
  struct census_process record = {.type = CENSUS_PROCESS,
                                  .threads = READ(task, signal, nr_threads),
                                  .key = key_of(task),
                                  .parent = key_of(parent),
                                  .start_ns = task->start_time,
                                  .pid = task->pid};
  record.zombie = task->exit_state && record.threads == 1;
  bpf_core_read_str(record.comm, COMM_BYTES, &task->comm);
  if (knows_own_limits()) {
    record.task_limit = READ(more, signal, rlim[LIMIT_ON_TASKS].rlim_cur);
    record.descriptor_limit = READ(more, signal, rlim[LIMIT_ON_DESCRIPTORS].rlim_cur);
    measure_user(READ(more, real_cred), &record);
  }
  struct css_set* set = BPF_CORE_READ(task, cgroups);
  measure_pids(set, &record);
  if (task->mm && knows_namespaces()) {
    struct nsproxy* spaces = BPF_CORE_READ(more, nsproxy);
    record.network = (__u64)BPF_CORE_READ(spaces, net_ns);
    record.port_range = port_range_of((void*)record.network);
    record.mounts = (__u64)BPF_CORE_READ(spaces, mnt_ns);
  }
  if (task->mm) {
    record.descriptors = descriptors_below(task, record.descriptor_limit);
    measure_address_space(task->mm, &record);
    measure_memory_limit(set, &record);
  }
  bpf_seq_write(output, &record, sizeof record);
}

SEC("iter/task")
int census(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task) {
    struct task_struct* reader = current_task();
    if (HAS(task_struct, se.cfs_rq) && HAS(cfs_rq, rq) && HAS(rq, clock))
      log_clock_ns = BPF_CORE_READ(reader, se.cfs_rq, rq, clock);
    return 0;
  }
  const bool kernel_thread = (task->flags & PROCESS_KERNEL_THREAD) != 0;
  if (state_bits(task) == 0) {
    const struct census_thread record = {CENSUS_RUNNING_THREAD,
                                         kernel_thread,
                                         key_of(task),
                                         key_of(READ(task, group_leader)),
                                         READ((struct task_struct___resources*)task, se.sum_exec_runtime),
                                         FIELD_OR(task, utime, 0),
                                         FIELD_OR(task, stime, 0)};
    bpf_seq_write(context->meta->seq, &record, sizeof record);
  }
  if (!kernel_thread && task->pid == task->tgid) list_process(context->meta->seq, task);
  return 0;
}
