// Keeps each watched thread's clock: which state it is in, and why.
#include "bpf/task_state.bpf.h"

// Final readings of threads that have exited.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 2 << 20);
} exits SEC(".maps");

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

// The moment that the iterator reports on, the same for all threads.
__u64 sample_ns;
__u64 previous_sample_ns;

// No quota pauses a queue for less than this, so shorter waits are not looked into.
#define SHORTEST_THROTTLE_NS 100000

static __always_inline bool has_quotas(void) {
  return bpf_core_field_exists(((struct cfs_rq*)0)->throttle_count);
}

// Before Linux 6.6, only the load-tracking clock covers throttling by a parent group.
static __always_inline bool has_self_clock(void) {
  return bpf_core_field_exists(((struct cfs_rq*)0)->throttled_clock_self_time);
}

#define THROTTLED_SO_FAR(read, queue, clock)                                                                \
  ({                                                                                                        \
    __u64 total =                                                                                           \
        has_self_clock() ? read(queue, throttled_clock_self_time) : read(queue, throttled_clock_pelt_time); \
    if (read(queue, throttle_count)) {                                                                      \
      const __u64 since =                                                                                   \
          has_self_clock() ? read(queue, throttled_clock_self) : read(queue, throttled_clock_pelt);         \
      if (since && (clock) > since) total += (clock)-since;                                                 \
    }                                                                                                       \
    total;                                                                                                  \
  })
#define READ_DIRECTLY(pointer, field) ((pointer)->field)

static __always_inline void note_queue(struct task_state* state, struct task_struct* task) {
  if (!has_quotas()) return;
  struct cfs_rq* queue = task->se.cfs_rq;
  const __u64 clock = has_self_clock() ? queue->rq->clock : queue->rq->clock_pelt - queue->rq->lost_idle_time;
  state->queue = queue;
  state->queue_clock_ns = clock;
  state->queue_throttled_ns = THROTTLED_SO_FAR(READ_DIRECTLY, queue, clock);
}

// How much of a wait for a CPU its queue spent throttled. The task may have left that queue since.
static __always_inline __u64 throttled_part(const struct task_state* state, __u64 waited) {
  if (!has_quotas() || waited < SHORTEST_THROTTLE_NS || !state->queue) return 0;
  struct cfs_rq* queue = state->queue;
  const __s64 part =
      THROTTLED_SO_FAR(BPF_CORE_READ, queue, state->queue_clock_ns + waited) - state->queue_throttled_ns;
  if (part <= 0) return 0;
  return part < waited ? part : waited;
}

// Books the current stretch up to `now`, and returns its length.
static __always_inline __u64 advance(struct thread_clock* clock, const struct task_state* state, __u64 now) {
  if (!clock->since_ns) clock->first_ns = clock->since_ns = now;
  if (now <= clock->since_ns) return 0;
  const __u64 length = now - clock->since_ns;
  __u64 kind = clock->kind;
  barrier_var(kind);
  const __u64 throttled = kind == TIME_RUNNABLE ? throttled_part(state, length) : 0;
  if (kind < TIME_KINDS) clock->time_ns[kind] += length - throttled;
  clock->time_ns[TIME_THROTTLED] += throttled;
  if (kind == TIME_RUNNABLE && length > clock->max_runnable_ns) clock->max_runnable_ns = length;
  clock->since_ns = now;
  return length;
}

static __always_inline enum wait_reason reason_for(struct task_struct* task, const struct task_state* state,
                                                   bool blocked) {
  if (state->lock.address) return WAIT_LOCK;
  if (state->reclaim_depth) return WAIT_RECLAIM;
  // A fault is under way until the kernel counts it. One that the kernel takes on a bad address is
  // never counted, so those do not claim an ordinary sleep.
  if (state->fault_open && state->faults_before == (__u32)(task->min_flt + task->maj_flt) &&
      (blocked || state->fault_open == FAULT_FROM_USER)) {
    return WAIT_FAULT;
  }
  if (BPF_CORE_READ_BITFIELD(task, in_iowait)) return WAIT_IO;
  // The penalty for exceeding memory.high has no tracepoint.
  if (blocked && bpf_core_field_exists(task->in_memstall) && BPF_CORE_READ_BITFIELD(task, in_memstall))
    return WAIT_RECLAIM;
  return WAIT_OTHER;
}

static __always_inline __u32 sleep_kind(struct task_struct* task, const struct task_state* state,
                                        unsigned int bits) {
  if (bits & (TASK_STOPPED_OR_TRACED | TASK_FROZEN)) return TIME_STOPPED;
  if (bpf_core_field_exists(task->frozen) && BPF_CORE_READ_BITFIELD(task, frozen)) return TIME_STOPPED;
  const bool blocked = is_blocked_state(bits);
  return (blocked ? TIME_BLOCKED : TIME_SLEEP) + reason_for(task, state, blocked);
}

static __always_inline void read_stalls(const struct task_state* state, struct thread_sample* sample) {
  __u64 clock = sample->clock.time_ns[TIME_RUN];
#pragma unroll
  for (int stall = 0; stall < CPU_STALLS; ++stall) {
    // Whether a fault is major is not known until it ends.
    const __u64 mark = stall == CPU_FAULT ? 0 : state->cpu_mark_ns[stall];
    sample->cpu_stall_ns[stall] = state->cpu_stall_ns[stall] + (mark && clock > mark ? clock - mark : 0);
    clock -= clock > sample->cpu_stall_ns[stall] ? sample->cpu_stall_ns[stall] : clock;
  }
}

static __always_inline void report_exit(struct task_state* state) {
  const bool urgent =
      bpf_ringbuf_query(&exits, BPF_RB_AVAIL_DATA) * 4 > bpf_ringbuf_query(&exits, BPF_RB_RING_SIZE);
  struct thread_sample* sample = bpf_ringbuf_reserve(&exits, sizeof *sample, 0);
  state->watched = false;
  if (!sample) return count_lost();
  sample->key = state->key;
  sample->blocked_ns = 0;
  sample->clock = state->clock;
  read_stalls(state, sample);
  bpf_ringbuf_submit(sample, urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline struct task_state* followed(struct task_struct* task) {
  return task->pid ? watched_state(task) : 0;
}

static __always_inline void leave_cpu(struct task_struct* task, struct task_state* state, unsigned int bits,
                                      __u64 now) {
  struct thread_clock* clock = &state->clock;
  clock->kind = TIME_RUN;
  advance(clock, state, now);
  state->spin_address = 0;
  if (!bits) {
    clock->kind = TIME_RUNNABLE;
    clock->switches[SWITCH_PREEMPTED]++;
    note_queue(state, task);
  } else if (bits & TASK_DEAD) {
    clock->switches[SWITCH_OTHER]++;
    report_exit(state);
  } else {
    const __u32 kind = sleep_kind(task, state, bits);
    clock->kind = kind;
    clock->switches[kind == TIME_STOPPED  ? SWITCH_OTHER
                    : kind < TIME_BLOCKED ? SWITCH_SLEEP
                                          : SWITCH_BLOCKED]++;
  }
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct* prev, struct task_struct* next,
             unsigned int prev_state) {
  struct task_state* leaving = followed(prev);
  struct task_state* entering = followed(next);
  if (!leaving && !entering) return 0;
  const __u64 now = bpf_ktime_get_ns();
  // With a signal pending, a task that meant to sleep is already back to running.
  if (leaving) leave_cpu(prev, leaving, preempt || !prev->__state ? 0 : prev_state, now);
  if (!entering) return 0;
  const __u64 waited = advance(&entering->clock, entering, now);
  if (entering->clock.kind == TIME_RUNNABLE) {
    __u64 slot = log2_floor(waited >> LATENCY_FIRST_OCTAVE);
    barrier_var(slot);
    entering->clock.latency[slot < LATENCY_SLOTS ? slot : LATENCY_SLOTS - 1]++;
  }
  entering->clock.kind = TIME_RUN;
  return 0;
}

static __always_inline int wake(struct task_struct* task) {
  struct task_state* state = followed(task);
  if (!state) return 0;
  // A task can be woken before it has left its CPU.
  if (state->clock.since_ns ? state->clock.kind <= TIME_RUNNABLE : task->on_cpu) return 0;
  advance(&state->clock, state, bpf_ktime_get_ns());
  state->clock.kind = TIME_RUNNABLE;
  note_queue(state, task);
  return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct* task) { return wake(task); }

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_first_wakeup, struct task_struct* task) { return wake(task); }

// Starts the clock of a thread that has not passed through the scheduler since it became watched.
static __always_inline void start_clock(struct task_struct* task, struct task_state* state) {
  const unsigned int bits = task->__state & ~TASK_WAKING;
  __u32 kind = bits ? sleep_kind(task, state, bits) : TIME_RUNNABLE;
  if (task->on_cpu) kind = TIME_RUN;
  if (kind == TIME_RUNNABLE) note_queue(state, task);
  if (kind >= TIME_BLOCKED && bpf_core_field_exists(task->se.cfs_rq) && task->se.exec_start) {
    const __s64 since_it_ran = task->se.cfs_rq->rq->clock_task - task->se.exec_start;
    state->blocked_before_ns = since_it_ran > 0 ? since_it_ran : 0;
  }
  const __u64 now = bpf_ktime_get_ns();
  if (__sync_val_compare_and_swap(&state->clock.first_ns, 0, now) != 0) return;
  state->clock.kind = kind;
  state->clock.since_ns = now;
}

static __always_inline bool is_consistent(const struct thread_clock* clock) {
  __u64 total = clock->first_ns;
#pragma unroll
  for (int kind = 0; kind < TIME_KINDS; ++kind) total += clock->time_ns[kind];
  return total == clock->since_ns;
}

// A switch writes these two fields in the other order.
static __always_inline bool is_still_asleep(const volatile struct thread_clock* clock) {
  return clock->kind == TIME_SLEEP && clock->since_ns < previous_sample_ns;
}

// Changes as soon as a sleeping task is woken, stopped or frozen, and never changes back.
static __always_inline __u64 sleep_mark(struct task_struct* task) {
  return mix(mix(task->start_time, task->nvcsw + task->nivcsw), task->__state << 1 | (task->on_cpu != 0));
}

static __always_inline int report_sleeper(struct seq_file* output, __u64 key) {
  const __u64 head[2] = {key, STILL_ASLEEP};
  bpf_seq_write(output, head, sizeof head);
  return 0;
}

SEC("iter/task")
int sample(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || task->exit_state || task->__state & TASK_NEW) return 0;
  const __u32 slot = (__u32)task->pid % SLEEPER_SLOTS;
  struct sleeper* sleeper = bpf_map_lookup_elem(&sleepers, &slot);
  if (!sleeper) return 0;
  const __u64 mark = sleep_mark(task);
  if (sleeper->mark == mark) return report_sleeper(context->meta->seq, sleeper->key);

  struct task_state* state = watched_state(task);
  if (!state) return 0;
  if (!state->clock.since_ns) start_clock(task, state);
  if (is_still_asleep(&state->clock)) {
    if (task->__state & (TASK_INTERRUPTIBLE | TASK_NOLOAD)) *sleeper = (struct sleeper){mark, state->key};
    return report_sleeper(context->meta->seq, state->key);
  }

  struct thread_sample sample = {.key = state->key, .blocked_ns = blocked_for(state, sample_ns)};
  for (int attempt = 0; attempt < 3; ++attempt) {
    bpf_probe_read_kernel(&sample.clock, sizeof sample.clock, &state->clock);
    if (is_consistent(&sample.clock)) break;
  }
  if (!sample.clock.since_ns) return 0;
  advance(&sample.clock, state, sample_ns);
  read_stalls(state, &sample);
  // A record that does not fit is asked for again.
  if (bpf_seq_write(context->meta->seq, &sample, sizeof sample) == 0) state->clock.max_runnable_ns = 0;
  return 0;
}
