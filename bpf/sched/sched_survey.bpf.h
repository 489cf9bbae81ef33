// Keeps the clocks going while switches are not hooked. A survey is a walk over all threads that books what
// the scheduler has counted by itself since the last one: time on a CPU, and time in a queue. The rest was
// sleep, and goes to whatever the thread is found sleeping for.
#pragma once

#include "bpf/sched/sched_clock.bpf.h"
#include "bpf/sched/sched_evidence.bpf.h"
#include "bpf/sched/sched_sleepers.bpf.h"
#include "bpf/sched/sched_sleeps.bpf.h"

__u32 survey_task = 0;  // enum survey_task
__u32 survey_number = 0;
// When the latest whole survey began.
__u64 survey_ns = 0;

// Threads that ran on a CPU between two surveys, each slot drawn by their time on it.
struct runners {
  __u64 survey_number;
  __u64 run_ns;
  __u64 keys[WAIT_RUNNERS];
};

// Two for each CPU: one is filled while the other is read. User space sizes it.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 2);
  __type(key, __u32);
  __type(value, struct runners);
} surveyed_runners SEC(".maps");

static __always_inline struct runners* runners_of(__u32 cpu, __u32 number) {
  const __u32 index = 2 * cpu + number % 2;
  return bpf_map_lookup_elem(&surveyed_runners, &index);
}

// Also moves an unwatched thread's count on. book_counts() does that for the others.
VERIFIED_ONCE int note_runner(__u32 cpu, struct task_state* state, __u64 run_ns) {
  struct runners* runners = runners_of(cpu, survey_number);
  if (!state || !runners || run_ns <= state->counted.run_ns) return 0;
  const __u64 ran_ns = run_ns - state->counted.run_ns;
  if (!state->watched) state->counted.run_ns = run_ns;
  if (runners->survey_number != survey_number) runners->run_ns = 0;
  runners->survey_number = survey_number;
  runners->run_ns += ran_ns;
#pragma unroll
  for (int slot = 0; slot < WAIT_RUNNERS; ++slot) {
    // All ones if it is drawn. A branch for each slot would multiply the verifier's paths.
    __u64 drawn = (__s64)(mix(bpf_get_prandom_u32(), run_ns) % runners->run_ns - ran_ns) >> 63;
    barrier_var(drawn);
    runners->keys[slot] ^= (runners->keys[slot] ^ state->key) & drawn;
  }
  return 0;
}

VERIFIED_ONCE int report_surveyed_queue(__u64 victim, __u32 cpu, __u64 queued_ns, __u64 now) {
  const struct runners* runners = runners_of(cpu, survey_number - 1);
  if (!runners || runners->survey_number != survey_number - 1) return 0;
  struct cpu_wait* record = reserve_evidence(sizeof *record);
  if (!record) return 0;
  record->wait = (struct sampled_wait){victim, now - queued_ns, now, TIME_RUNNABLE};
#pragma unroll
  for (int slot = 0; slot < WAIT_RUNNERS; ++slot)
    record->runners[slot] = (struct runner){runners->keys[slot], queued_ns / WAIT_RUNNERS};
  submit_evidence(record);
  return 0;
}

static __always_inline bool counts_queue_time(struct task_struct* task) {
  return bpf_core_field_exists(task->sched_info.run_delay);
}

// `queue_clock` is needed only for a task that is in a queue: the kernel adds a wait when it ends.
static __always_inline struct kernel_counts counts_of(struct task_struct* task, __u64 queue_clock) {
  const __u64 queued_at = FIELD_OR(task, sched_info.last_queued, 0);
  const __u64 so_far = queued_at && queued_at < queue_clock ? queue_clock - queued_at : 0;
  return (struct kernel_counts){task->se.sum_exec_runtime,
                                FIELD_OR(task, sched_info.run_delay, 0) + so_far,
                                task->nvcsw,
                                task->nivcsw,
                                task->maj_flt,
                                FIELD_OR(task, stime, 0) / 1000,
                                FIELD_OR(task, ioac.read_bytes, 0) / 4096};
}

static __noinline __u32 present_kind(struct task_struct* task, struct task_state* state) {
  const unsigned int bits = state_bits(task) & ~TASK_WAKING;
  if (task->on_cpu) return TIME_RUN;
  return bits ? sleep_kind(task, state, bits, false) : TIME_RUNNABLE;
}

// For a thread that has not passed through the scheduler since it became watched.
static __noinline void start_clock(struct task_struct* task, struct task_state* state, __u32 kind) {
  note_queue(state, task);
  if (IS_BLOCKED_TIME(kind)) state->blocked_before_ns = time_since_it_ran(task);
  const __u64 now = bpf_ktime_get_ns();
  if (!CLAIM(&state->clock.first_ns, now)) return;
  state->counted = counts_of(task, kind == TIME_RUNNABLE ? queue_clock_of(task) : 0);
  state->clock.kind = kind;
  state->clock.surveyed = surveying;
  state->clock.since_ns = now;
}

static __always_inline __u64 growth(__u64 total, __u64 counted, __u64 most) {
  return at_most(total > counted ? total - counted : 0, most);
}

// For a thread that no survey has found asleep yet. It was idle, unless it read a block for each of its
// sleeps.
static __always_inline __u32 unseen_sleep(const struct kernel_counts* counts,
                                          const struct kernel_counts* counted) {
  const __u32 sleeps = counts->sleeps - counted->sleeps;
  if (counts->blocks_read - counted->blocks_read < sleeps) return TIME_SLEEP;
  return counts->major_faults - counted->major_faults < sleeps ? TIME_BLOCKED_IO : TIME_BLOCKED_FAULT;
}

// Brings the clock up to `now`, when the thread is found doing `kind`.
VERIFIED_ONCE int book_counts(struct task_state* state, const struct kernel_counts* counts, __u32 kind,
                              __u64 now) {
  // The kernel adds to a running task's time at each timer tick, of which there are 100 a second or more.
  enum { LONGEST_LAG_NS = 10000000 };
  if (!state || !counts) return 0;
  struct thread_clock* clock = &state->clock;
  struct kernel_counts* counted = &state->counted;
  const bool slept = clock->kind >= TIME_STOPPED || counts->sleeps != counted->sleeps;
  if (clock->kind >= TIME_STOPPED) {
    state->surveyed_sleep = clock->kind;
    book(clock, clock->kind, survey_ns);
  }
  const __u64 length = stretch_until(clock, now);
  __u64 ran = growth(counts->run_ns, counted->run_ns, length);
  __u64 queued = growth(counts->queued_ns, counted->queued_ns, length - ran);
  const __u64 rest = length - ran - queued;
  if (slept) {
    const __u32 sleep = kind >= TIME_STOPPED ? kind : state->surveyed_sleep;
    clock->time_ns[(sleep ? sleep : unseen_sleep(counts, counted)) % TIME_KINDS] += rest;
    // A thread that has been let go is not stopped each time that it sleeps afterwards.
    if (sleep == TIME_STOPPED) state->surveyed_sleep = 0;
  } else if (kind == TIME_RUNNABLE && !counts_queue_time(0)) {
    queued += rest;
  } else {
    ran += rest;
  }
  const __u64 throttled = queued ? at_most(throttled_part(state, length), queued) : 0;
  clock->time_ns[TIME_RUN] += ran;
  clock->time_ns[TIME_RUNNABLE] += queued - throttled;
  clock->time_ns[TIME_THROTTLED] += throttled;
  clock->switches[SWITCH_PREEMPTED] += counts->preemptions - counted->preemptions;
  clock->switches[SWITCH_OTHER] += counts->sleeps - counted->sleeps;
  clock->since_ns += length;
  clock->kind = kind;
  clock->surveyed = true;
  *counted = (struct kernel_counts){at_most(counted->run_ns + ran, counts->run_ns + LONGEST_LAG_NS),
                                    counted->queued_ns + queued,
                                    counts->sleeps,
                                    counts->preemptions,
                                    counts->major_faults,
                                    counts->system_us,
                                    counts->blocks_read};
  return 0;
}

// The part of a running thread's time that is no work, plus 1, or else 0. The lock hooks time spinlocks
// themselves.
static __always_inline __u32 present_stall(struct task_struct* task, const struct task_state* state) {
  if (state->lock.address) return CPU_LOCK + 1;
  const bool reclaims = (task->flags & (PROCESS_RECLAIMING | PROCESS_KERNEL_THREAD)) == PROCESS_RECLAIMING;
  return reclaims || state->reclaim_depth ? CPU_RECLAIM + 1 : 0;
}

static __noinline void catch_up(struct task_struct* task, struct task_state* state,
                                const struct kernel_counts* counts, __u32 kind) {
  struct thread_clock* clock = &state->clock;
  if (kind >= TIME_STOPPED && clock->kind >= TIME_STOPPED && counts->sleeps == state->counted.sleeps) return;
  const __u64 now = bpf_ktime_get_ns();
  const __u64 ran_before = clock->time_ns[TIME_RUN];
  const __u64 queued_before = clock->time_ns[TIME_RUNNABLE];
  const __u64 begin = clock->since_ns > survey_ns ? clock->since_ns : survey_ns;
  const __u64 throttled_before = clock->time_ns[TIME_THROTTLED];
  // The kernel's time for a thread that takes major faults, and is in no system call, is that of the faults.
  const bool is_faulting =
      counts->major_faults != state->counted.major_faults && is_outside_system_call(task);
  const __u64 fault_ns = is_faulting * 1000ULL * (counts->system_us - state->counted.system_us);
  book_counts(state, counts, kind, now);
  note_queue(state, task);
  const __u64 ran = clock->time_ns[TIME_RUN] - ran_before;
  const __u64 queued = clock->time_ns[TIME_RUNNABLE] - queued_before;
  const __u64 awake = ran + queued + clock->time_ns[TIME_THROTTLED] - throttled_before;
  if (kind < TIME_STOPPED) state->surveyed_stall = present_stall(task, state);
  if (state->surveyed_stall) {
    state->cpu_stall_ns[state->surveyed_stall == CPU_LOCK + 1 ? CPU_LOCK : CPU_RECLAIM] += ran;
  } else {
    state->cpu_stall_ns[CPU_FAULT] += at_most(fault_ns, ran);
  }
  state->sampled_until_ns = now;
  if (!blaming) return;
  const __u64 queue_weight = draw(state, WAITS_FOR_CPU, queued, now);
  if (queue_weight) report_surveyed_queue(state->key, cpu_of(task), queue_weight, now);
  const __u64 sleep_weight =
      is_stalled_sleep(kind) ? draw(state, WAITS_ASLEEP, growth(now, begin + awake, now), now) : 0;
  if (sleep_weight) report_sleep(task, state, begin, now, sleep_weight);
}

// Hooks and surveys do not take over from each other in an instant, so a thread may have moved on unseen.
static __noinline void take_over(struct task_struct* task, struct task_state* state, __u32 kind) {
  struct thread_clock* clock = &state->clock;
  const bool sleeps_on = kind >= TIME_STOPPED && clock->kind >= TIME_STOPPED;
  const bool hooks_have_it = !surveying && !clock->surveyed && clock->since_ns > survey_ns;
  clock->surveyed = surveying;
  state->cpu_mark_ns[CPU_LOCK] = state->cpu_mark_ns[CPU_RECLAIM] = state->cpu_mark_ns[CPU_FAULT] = 0;
  if (sleeps_on || hooks_have_it || (!surveying && kind == clock->kind)) return;
  advance(clock, state, bpf_ktime_get_ns());
  clock->kind = kind;
  note_queue(state, task);
}

SEC("iter/task")
int survey(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || task->exit_state || state_bits(task) & TASK_NEW) return 0;
  const struct sleeper* sleeper = sleeper_slot(task);
  struct task_state* state = sleeper && sleeper->mark != sleep_mark(task) ? state_of(task) : 0;
  if (!state) return 0;
  if (task->on_cpu && !surveying) adopt_cpu(task, state->key);
  if (survey_task == SURVEY_CATCH_UP) note_runner(cpu_of(task), state, task->se.sum_exec_runtime);
  if (!state->watched) {
    state->counted.run_ns = task->se.sum_exec_runtime;
    return 0;
  }
  const __u32 kind = present_kind(task, state);
  if (!state->clock.since_ns) {
    start_clock(task, state, kind);
    return 0;
  }
  const struct kernel_counts counts = counts_of(task, kind == TIME_RUNNABLE ? queue_clock_of(task) : 0);
  if (survey_task == SURVEY_CATCH_UP) {
    catch_up(task, state, &counts, kind);
  } else {
    take_over(task, state, kind);
    state->counted = counts;
  }
  return 0;
}
