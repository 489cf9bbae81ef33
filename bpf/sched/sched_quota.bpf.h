// Tells the time that a CPU quota took from the rest of a wait for a CPU. All that it reads is optional.
#pragma once

#include "bpf/tasks/task_state.bpf.h"

// No quota pauses a queue for less than this, so shorter waits are not looked into.
#define SHORTEST_THROTTLE_NS 100000

// Whether a task leads to its CPU's queue, which takes CONFIG_FAIR_GROUP_SCHED.
static __always_inline bool has_queues(void) { return HAS(task_struct, se.cfs_rq) && HAS(cfs_rq, rq); }

// Before Linux 6.6, only the load-tracking clock covers throttling by a parent group.
static __always_inline bool has_self_clock(void) {
  return HAS(cfs_rq, throttled_clock_self_time) && HAS(cfs_rq, throttled_clock_self) && HAS(rq, clock);
}

static __always_inline bool has_load_clock(void) {
  return HAS(cfs_rq, throttled_clock_pelt_time) && HAS(cfs_rq, throttled_clock_pelt) && HAS(rq, clock_pelt) &&
         HAS(rq, lost_idle_time);
}

// What came before that one, until Linux 5.19 and 5.10.121.
static __always_inline bool has_task_clock(void) {
  return HAS(cfs_rq___early, throttled_clock_task_time) && HAS(cfs_rq___early, throttled_clock_task) &&
         HAS(rq, clock_task);
}

static __always_inline bool has_quotas(void) {
  return has_queues() && HAS(cfs_rq, throttle_count) &&
         (has_self_clock() || has_load_clock() || has_task_clock());
}

#define THROTTLED_BY(read, queue, sum, start, clock)        \
  ({                                                        \
    __u64 total = read(queue, sum);                         \
    const __u64 since = throttled ? read(queue, start) : 0; \
    if (since && (clock) > since) total += (clock)-since;   \
    KEEP_IN_BRANCH(total);                                  \
  })
#define THROTTLED_SO_FAR(read, queue, clock)                                                                \
  ({                                                                                                        \
    const bool throttled = read(queue, throttle_count);                                                     \
    struct cfs_rq___early* early = (void*)(queue);                                                          \
    has_self_clock()   ? THROTTLED_BY(read, queue, throttled_clock_self_time, throttled_clock_self, clock)  \
    : has_load_clock() ? THROTTLED_BY(read, queue, throttled_clock_pelt_time, throttled_clock_pelt, clock)  \
                       : THROTTLED_BY(read, early, throttled_clock_task_time, throttled_clock_task, clock); \
  })
#define READ_DIRECTLY(pointer, field) ((pointer)->field)

// The time by the clock of the task's queue. That of an idle CPU stands still, so this CPU's makes up for it.
static __always_inline __u64 queue_clock_of(struct task_struct* task) {
  if (!has_queues() || !HAS(rq, clock)) return 0;
  const __u64 there = task->se.cfs_rq->rq->clock;
  const __u64 here = READ(current_task(), se.cfs_rq, rq, clock);
  return there > here ? there : here;
}

// At least.
static __always_inline __u64 time_since_it_ran(struct task_struct* task) {
  if (!has_queues() || !HAS(rq, clock_task) || !bpf_core_field_exists(task->se.exec_start)) return 0;
  const __s64 since = task->se.exec_start ? task->se.cfs_rq->rq->clock_task - task->se.exec_start : 0;
  return since > 0 ? since : 0;
}

static __always_inline void note_queue(struct task_state* state, struct task_struct* task) {
  if (!has_quotas()) return;
  struct cfs_rq* queue = task->se.cfs_rq;
  const __u64 clock = has_self_clock()   ? KEEP_IN_BRANCH(queue->rq->clock)
                      : has_load_clock() ? KEEP_IN_BRANCH(queue->rq->clock_pelt - queue->rq->lost_idle_time)
                                         : KEEP_IN_BRANCH(queue->rq->clock_task);
  state->queue = queue;
  state->queue_clock_ns = clock;
  state->queue_throttled_ns = THROTTLED_SO_FAR(READ_DIRECTLY, queue, clock);
}

VERIFIED_ONCE __u64 throttled_part_of_long_wait(const struct task_state* state, __u64 waited) {
  if (!has_quotas() || !state || !state->queue) return 0;
  struct cfs_rq* queue = state->queue;
  const __s64 part =
      THROTTLED_SO_FAR(BPF_CORE_READ, queue, state->queue_clock_ns + waited) - state->queue_throttled_ns;
  if (part <= 0) return 0;
  return part < waited ? part : waited;
}

// How much of a wait for a CPU its queue spent throttled. The task may have left that queue since.
static __always_inline __u64 throttled_part(const struct task_state* state, __u64 waited) {
  return waited < SHORTEST_THROTTLE_NS ? 0 : throttled_part_of_long_wait(state, waited);
}
