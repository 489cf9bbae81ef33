// Tells the time that a CPU quota took from the rest of a wait for a CPU.
#pragma once

#include "bpf/tasks/task_state.bpf.h"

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
