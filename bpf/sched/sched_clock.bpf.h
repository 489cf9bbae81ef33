// Books stretches of a thread's time on its clock.
#pragma once

#include "bpf/sched/sched_quota.bpf.h"

_Static_assert((TIME_KINDS & (TIME_KINDS - 1)) == 0, "the verifier can bound a mask, but not a remainder");

// The length of the current stretch up to `now`. This starts a clock that has yet to run.
static __always_inline __u64 stretch_until(struct thread_clock* clock, __u64 now) {
  if (!clock->since_ns) clock->first_ns = clock->since_ns = now;
  return now > clock->since_ns ? now - clock->since_ns : 0;
}

// Books the current stretch, which is not a wait for a CPU, and returns its length.
static __always_inline __u64 book(struct thread_clock* clock, __u32 kind, __u64 now) {
  const __u64 length = stretch_until(clock, now);
  clock->time_ns[kind % TIME_KINDS] += length;
  if (length) clock->since_ns = now;
  return length;
}

// The same for a stretch of any kind.
static __always_inline __u64 advance(struct thread_clock* clock, const struct task_state* state, __u64 now) {
  const __u32 kind = clock->kind;
  if (kind != TIME_RUNNABLE) return book(clock, kind, now);
  const __u64 length = stretch_until(clock, now);
  const __u64 throttled = throttled_part(state, length);
  clock->time_ns[TIME_RUNNABLE] += length - throttled;
  clock->time_ns[TIME_THROTTLED] += throttled;
  if (length > clock->max_runnable_ns) clock->max_runnable_ns = length;
  if (length) clock->since_ns = now;
  return length;
}
