// The floor for a service: hooks that add up each thread's time on a CPU, in line for one, asleep, on locks
// and on disks, and each CPU's time in interrupts. They keep no reason, stack, owner, file or histogram.
#include "bpf/common/kernel_types.h"

enum { RUNNING, QUEUED, ASLEEP, ON_LOCKS, KINDS };

struct times {
  __u64 since_ns;
  __u64 lock_since_ns;
  __u64 total_ns[KINDS];
};

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct times);
} threads SEC(".maps");

struct sent {
  __u64 time_ns;
  __u64 tid;
};

// By the bio's address.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 4096);
  __type(key, __u64);
  __type(value, struct sent);
} in_flight SEC(".maps");

struct request {
  void* bio;
} __attribute__((preserve_access_index));

// A request completes where its thread's storage is out of reach.
__u64 disk_ns[1024];

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u64);
} interrupted_ns SEC(".maps");

static __always_inline struct times* times_of(struct task_struct* task) {
  return task->pid ? bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE) : 0;
}

static __always_inline int book(struct times* times, int kind, __u64 now) {
  if (!times) return 0;
  times->total_ns[kind] += now - times->since_ns;
  times->since_ns = now;
  return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct* prev, struct task_struct* next) {
  const __u64 now = bpf_ktime_get_ns();
  book(times_of(prev), RUNNING, now);
  return book(times_of(next), QUEUED, now);
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct* task) { return book(times_of(task), ASLEEP, bpf_ktime_get_ns()); }

SEC("tp_btf/contention_begin")
int on_contention(void* context) {
  struct times* times = times_of(bpf_get_current_task_btf());
  if (times) times->lock_since_ns = bpf_ktime_get_ns();
  return 0;
}

SEC("tp_btf/contention_end")
int on_lock_taken(void* context) {
  struct times* times = times_of(bpf_get_current_task_btf());
  if (times) times->total_ns[ON_LOCKS] += bpf_ktime_get_ns() - times->lock_since_ns;
  return 0;
}

SEC("tp_btf/block_bio_queue")
int on_submit(__u64* context) {
  const __u64 bio = context[0];
  const struct sent sent = {bpf_ktime_get_ns(), bpf_get_current_task_btf()->pid};
  bpf_map_update_elem(&in_flight, &bio, &sent, BPF_ANY);
  return 0;
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_request_done, struct request* request) {
  const __u64 bio = (__u64)request->bio;
  const struct sent* sent = bio ? bpf_map_lookup_elem(&in_flight, &bio) : 0;
  if (!sent) return 0;
  disk_ns[sent->tid % 1024] += bpf_ktime_get_ns() - sent->time_ns;
  bpf_map_delete_elem(&in_flight, &bio);
  return 0;
}

static __always_inline int add_to_interrupts(__u64 time_ns) {
  const __u32 zero = 0;
  __u64* total = bpf_map_lookup_elem(&interrupted_ns, &zero);
  if (total) *total += time_ns;
  return 0;
}

#define TIME_INTERRUPTS(source)                                                        \
  SEC("raw_tp/" #source "_entry")                                                      \
  int enter_##source(void* context) { return add_to_interrupts(-bpf_ktime_get_ns()); } \
  SEC("raw_tp/" #source "_exit")                                                       \
  int leave_##source(void* context) { return add_to_interrupts(bpf_ktime_get_ns()); }

TIME_INTERRUPTS(irq_handler)
TIME_INTERRUPTS(softirq)
TIME_INTERRUPTS(local_timer)
TIME_INTERRUPTS(call_function_single)
