// Keeps each watched thread's clock: which state it is in, and why.
#include "bpf/sched/sched_evidence.bpf.h"
#include "bpf/sched/sched_sleepers.bpf.h"
#include "bpf/sched/sched_survey.bpf.h"

// Final readings of threads that have exited.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 2 << 20);
} exits SEC(".maps");

__u64 previous_sample_ns = 0;
// Switches and wake-ups that the programs did not see, as the next event showed.
__u64 missed_events = 0;

static __always_inline void read_totals(struct task_struct* task, const struct task_state* state,
                                        struct thread_sample* sample) {
  __u64 clock = sample->clock.time_ns[TIME_RUN];
#pragma unroll
  for (int stall = 0; stall < CPU_STALLS; ++stall) sample->cpu_stall_ns[stall] = state->cpu_stall_ns[stall];
    // Stalls that are under way count too. Whether a fault is major is not known until it ends.
#pragma unroll
  for (int stall = CPU_LOCK; stall <= CPU_RECLAIM; ++stall) {
    const __u64 mark = state->cpu_mark_ns[stall];
    sample->cpu_stall_ns[stall] += mark && clock > mark ? clock - mark : 0;
    clock -= clock > sample->cpu_stall_ns[stall] ? sample->cpu_stall_ns[stall] : clock;
  }
  sample->user_ticks_ns = FIELD_OR(task, utime, 0);
  sample->system_ticks_ns = FIELD_OR(task, stime, 0);
  sample->is_kernel_thread = task->flags & PROCESS_KERNEL_THREAD;
}

static __always_inline void report_exit(struct task_struct* task, struct task_state* state) {
  const bool urgent =
      bpf_ringbuf_query(&exits, BPF_RB_AVAIL_DATA) * 4 > bpf_ringbuf_query(&exits, BPF_RB_RING_SIZE);
  struct thread_sample* sample = bpf_ringbuf_reserve(&exits, sizeof *sample, 0);
  if (!sample) return count_lost();
  sample->key = state->key;
  sample->blocked_ns = sample->unbroken_ns = 0;
  sample->clock = state->clock;
  read_totals(task, state, sample);
  bpf_ringbuf_submit(sample, urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline struct task_state* followed(struct task_struct* task) {
  return task->pid ? watched_state(task) : 0;
}

static __always_inline void leave_cpu(struct task_struct* task, struct task_state* state, unsigned int bits,
                                      __u64 now) {
  struct thread_clock* clock = &state->clock;
  if (clock->kind != TIME_RUN) {
    __sync_fetch_and_add(&missed_events, 1);
    // The latest walk still found it asleep, which it may have been for hours.
    if (clock->kind >= TIME_STOPPED && clock->since_ns)
      book(clock, clock->kind, previous_sample_ns > survey_ns ? previous_sample_ns : survey_ns);
  }
  clock->kind = TIME_RUN;
  book(clock, TIME_RUN, now);
  state->spin_address = 0;
  if (!bits) {
    clock->kind = TIME_RUNNABLE;
    clock->switches[SWITCH_PREEMPTED]++;
    note_queue(state, task);
  } else if (bits & TASK_DEAD) {
    clock->switches[SWITCH_OTHER]++;
    state->watched = false;
    report_exit(task, state);
  } else {
    const __u32 kind = sleep_kind(task, state, bits, true);
    clock->kind = kind;
    clock->switches[kind == TIME_STOPPED    ? SWITCH_OTHER
                    : IS_BLOCKED_TIME(kind) ? SWITCH_BLOCKED
                                            : SWITCH_SLEEP]++;
  }
}

static __always_inline void enter_cpu(struct task_state* state, __u32 cpu, __u64 now) {
  struct thread_clock* clock = &state->clock;
  const __u64 throttled_before = clock->time_ns[TIME_THROTTLED];
  const __u64 waited = advance(clock, state, now);
  if (clock->kind == TIME_RUNNABLE) {
    __u64 slot = log2_floor(waited >> LATENCY_FIRST_OCTAVE);
    barrier_var(slot);
    clock->latency[slot < LATENCY_SLOTS ? slot : LATENCY_SLOTS - 1]++;
    // A queue that is let go has yet to wait its turn, so the throttled part is taken to come first.
    sample_cpu_wait(state, cpu, now - waited + clock->time_ns[TIME_THROTTLED] - throttled_before, now);
  } else if (clock->kind >= TIME_SLEEP && clock->since_ns - waited != clock->first_ns) {
    __sync_fetch_and_add(&missed_events, 1);
  }
  clock->kind = TIME_RUN;
  clock->surveyed = false;
}

// `now` is 0 if nothing has needed the time yet.
static __always_inline void hand_over(struct task_state* state, __u32 pid, __u32 keeps_turns, __u64 now) {
  const __u32 number = bpf_get_smp_processor_id();
  if (state && state->watched) enter_cpu(state, number, now ? now : bpf_ktime_get_ns());
  struct cpu* cpu = keeps_turns ? bpf_map_lookup_elem(&cpus, &number) : 0;
  if (cpu) begin_turn(cpu, state ? state->key : pid ? NO_TASK_KEY : IDLE_TASK_KEY, now);
}

// Linux 5.18 began to pass the state that the task meant to sleep in. A wake-up can change its own by then.
const volatile bool switch_has_state = false;

// Its usual path calls no function of ours: where the kernel guards returns, each takes over 10 ns.
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct* prev, struct task_struct* next) {
  struct task_state* leaving = followed(prev);
  const __u32 keeps_turns = *(volatile bool*)&following_cpus;
  const __u64 now = leaving || keeps_turns ? bpf_ktime_get_ns() : 0;
  if (keeps_turns) measure_turn(leaving, steal_clock(prev), now);
  // With a signal pending, a task that meant to sleep is already back to running.
  unsigned int bits = preempt ? 0 : state_bits(prev);
  if (switch_has_state && bits) bits = ctx[3];
  if (leaving) leave_cpu(prev, leaving, bits, now);
  hand_over(next->pid ? state_of(next) : 0, next->pid, keeps_turns, now);
  return 0;
}

// Reports a wait that goes on, on the CPU that the task is queued on.
static __always_inline void report_queued(struct task_struct* task, struct task_state* state, __u64 now) {
  const __u64 since = state->clock.since_ns;
  const __u64 begin = since > state->sampled_until_ns ? since : state->sampled_until_ns;
  if (begin >= now) return;
  state->sampled_until_ns = now;
  const __u64 throttled = throttled_part(state, now - since);
  // A wait that was mostly the quota's says little about who else wanted the CPU.
  if (throttled < (now - since) / 2) report_cpu_wait(state->key, cpu_of(task), begin, now, now - begin);
}

SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_migration, struct task_struct* task) {
  struct task_state* state = blaming && !state_bits(task) ? followed(task) : 0;
  if (state && state->clock.kind == TIME_RUNNABLE) report_queued(task, state, bpf_ktime_get_ns());
  return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct* task) {
  struct task_state* state = followed(task);
  if (!state) return 0;
  // A task can be woken before it has left its CPU.
  if (state->clock.since_ns ? state->clock.kind <= TIME_RUNNABLE : task->on_cpu) return 0;
  const __u64 now = bpf_ktime_get_ns();
  const __u64 slept = book(&state->clock, state->clock.kind, now);
  sample_sleep(task, state, now - slept, now);
  state->clock.kind = TIME_RUNNABLE;
  note_queue(state, task);
  return 0;
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_first_wakeup, struct task_struct* task) {
  struct task_state* state = followed(task);
  if (!state || state->clock.since_ns) return 0;
  state->clock.first_ns = state->clock.since_ns = bpf_ktime_get_ns();
  state->clock.kind = TIME_RUNNABLE;
  note_queue(state, task);
  return 0;
}

// While switches are not hooked, this stands in for a thread's last one. A thread that then hangs in its exit
// gets a new clock from the next walk.
SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_surveyed_exit, struct task_struct* task) {
  struct task_state* state = surveying ? state_of(task) : 0;
  if (!state) return 0;
  const struct kernel_counts counts = counts_of(task, queue_clock_of(task));
  note_runner(cpu_of(task), state, counts.run_ns);
  if (!state->watched || !state->clock.since_ns) return 0;
  book_counts(state, &counts, TIME_RUN, bpf_ktime_get_ns());
  state->clock.switches[SWITCH_OTHER]++;
  report_exit(task, state);
  stop_clock(state);
  return 0;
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

static __always_inline int report_sleeper(struct seq_file* output, __u64 key) {
  const __u64 head[2] = {key, STILL_ASLEEP};
  bpf_seq_write(output, head, sizeof head);
  return 0;
}

static __noinline int report_thread(struct seq_file* output, struct task_struct* task,
                                    struct task_state* state) {
  struct thread_sample sample = {.key = state->key, .blocked_ns = blocked_for(state, sample_ns)};
#pragma nounroll
  for (int attempt = 0; attempt < 3; ++attempt) {
    bpf_probe_read_kernel(&sample.clock, sizeof sample.clock, &state->clock);
    if (is_consistent(&sample.clock)) break;
  }
  if (!sample.clock.since_ns) return 0;
  sample.unbroken_ns = advance(&sample.clock, state, sample_ns);
  read_totals(task, state, &sample);
  if (sample.clock.kind == TIME_RUN && !surveying) add_turn_so_far(task, &sample);
  // A record that does not fit is asked for again.
  if (bpf_seq_write(output, &sample, sizeof sample) == 0) state->clock.max_runnable_ns = 0;
  return 0;
}

static __noinline void report_unfinished_wait(struct task_struct* task, struct task_state* state) {
  const __u64 now = bpf_ktime_get_ns();
  if (state->clock.kind == TIME_RUNNABLE && !surveying) return report_queued(task, state, now);
  const __u64 since = state->clock.since_ns;
  const __u64 begin = since > state->sampled_until_ns ? since : state->sampled_until_ns;
  if (!is_stalled_sleep(state->clock.kind) || begin >= now) return;
  state->sampled_until_ns = now;
  report_sleep(task, state, begin, now, now - begin);
}

SEC("iter/task")
int sample(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || task->exit_state || state_bits(task) & TASK_NEW) return 0;
  struct sleeper* sleeper = sleeper_slot(task);
  if (!sleeper) return 0;
  const __u64 mark = sleep_mark(task);
  if (sleeper->mark == mark) return report_sleeper(context->meta->seq, sleeper->key);

  struct task_state* state = state_of(task);
  if (!state) return 0;
  if (task->on_cpu && !surveying) adopt_cpu(task, state->key);
  if (!state->watched) return 0;
  if (!state->clock.since_ns) start_clock(task, state, present_kind(task, state));
  if (is_still_asleep(&state->clock)) {
    if (state_bits(task) & (TASK_INTERRUPTIBLE | TASK_NOLOAD)) {
      // Surveys will pass over it from now on, so it needs its counts in case they begin.
      state->counted = counts_of(task, 0);
      *sleeper = (struct sleeper){mark, state->key};
    }
    return report_sleeper(context->meta->seq, state->key);
  }

  heal_reclaim(task, state, false);
  if (blaming) report_unfinished_wait(task, state);
  return report_thread(context->meta->seq, task, state);
}
