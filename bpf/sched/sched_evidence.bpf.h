// Samples waits for `blame`. A wait's chance to be sampled goes by its length, and a sample's weight makes up
// for those that were passed over, so short waits count for what they add up to and cost next to nothing.
#pragma once

#include "bpf/sched/sched_cpus.bpf.h"

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 1 << 20);
} evidence SEC(".maps");

// The moment that the iterator reports on, the same for all threads.
__u64 sample_ns = 0;

bool blaming = false;
// A wait is sure to be sampled if it is 2^-fineness of its thread's waits since the last tick. User space
// lowers this when there are too many samples.
__u32 fineness = 0;
__u64 dropped_samples = 0;

static __always_inline void* reserve_evidence(__u64 size) {
  void* record = bpf_ringbuf_reserve(&evidence, size, 0);
  if (!record) __sync_fetch_and_add(&dropped_samples, 1);
  return record;
}

static __always_inline void submit_evidence(void* record) {
  const bool urgent =
      bpf_ringbuf_query(&evidence, BPF_RB_AVAIL_DATA) * 4 > bpf_ringbuf_query(&evidence, BPF_RB_RING_SIZE);
  bpf_ringbuf_submit(record, urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

// The weight of a wait's sample, or 0 if it is passed over.
static __always_inline __u64 draw(struct task_state* state, enum wait_class class, __u64 length, __u64 now) {
  if (state->sampled_tick_ns != sample_ns) {
    state->sampled_tick_ns = sample_ns;
    state->waited_ns[WAITS_FOR_CPU] = state->waited_ns[WAITS_ASLEEP] = 0;
  }
  const __u64 step = state->waited_ns[class] >> fineness;
  state->waited_ns[class] += length;
  if (length >= step) return length;
  return (mix(now, length) >> 48) * step >> 16 < length ? step : 0;
}

// Global, so that the verifier walks it once.
VERIFIED_ONCE int report_cpu_wait(__u64 victim, __u32 number, __u64 begin, __u64 end, __u64 weight) {
  const struct cpu* cpu = followed_cpu(number);
  struct cpu_wait* record = cpu ? reserve_evidence(sizeof *record) : 0;
  if (!record) return 0;
  record->wait = (struct sampled_wait){victim, begin, end, TIME_RUNNABLE};
  const __u64 since = at_most(cpu->since_ns, end);
  const __u64 earlier = since > begin ? since - begin : 0;
  const __u64 earlier_weight = (earlier << 16) / ((end - begin) | 1) * weight >> 16;
  record->runners[0] = (struct runner){cpu->key, weight - at_most(earlier_weight, weight),
                                       part_of_turn(cpu->interrupted_ns, end - since),
                                       part_of_turn(cpu->stolen_ns, end - since), cpu->by_proxy};

  // Of a wait that is older than the ring, the rest stands for the whole.
  const __u64 oldest = cpu->turns[cpu->next_turn % TURNS].end_ns;
  const __u64 first = ((begin > oldest ? begin : oldest) >> GRID_SHIFT) + 1;
  const __u64 instants = since >> GRID_SHIFT >= first ? (since >> GRID_SHIFT) - first + 1 : 0;
  const __u64 share = instants ? earlier_weight / (WAIT_RUNNERS - 1) : 0;
  const __u64 offset = bpf_get_prandom_u32() % (instants | !instants);
#pragma unroll
  for (int index = 1; index < WAIT_RUNNERS; ++index) {
    const __u64 instant = first + ((index - 1) * instants + offset) / (WAIT_RUNNERS - 1);
    const struct turn* turn = &cpu->turns[turn_at(cpu, instant << GRID_SHIFT) % TURNS];
    record->runners[index] =
        (struct runner){turn->key, share, turn->interrupted, turn->stolen, turn->by_proxy};
  }
  submit_evidence(record);
  return 0;
}

static __always_inline void sample_cpu_wait(struct task_state* state, __u32 cpu, __u64 begin, __u64 now) {
  if (!blaming) return;
  if (begin < state->sampled_until_ns) begin = state->sampled_until_ns;
  const __u64 weight = begin < now ? draw(state, WAITS_FOR_CPU, now - begin, now) : 0;
  if (weight) report_cpu_wait(state->key, cpu, begin, now, weight);
}

static __always_inline bool is_stalled_sleep(__u32 kind) {
  return kind > TIME_SLEEP && kind != TIME_SLEEP_ASYNC;
}

// The task must be off its CPU, or its stack changes as it is read.
static __always_inline void report_sleep(struct task_struct* task, const struct task_state* state,
                                         __u64 begin, __u64 end, __u64 weight) {
  struct sleep_wait* record = reserve_evidence(sizeof *record);
  if (!record) return;
  record->wait = (struct sampled_wait){state->key, begin, end, state->clock.kind};
  record->weight_ns = weight;
  record->holder = state->lock.owner;
  record->holder_certain = state->lock.owner_certain;
  record->file_lock_holder = state->file_lock_holder;
  record->user_lock = state->user_lock;
  record->disk = state->disk;
  // The helper clears what it does not fill.
  if (state->clock.kind != TIME_SLEEP_USER_LOCK)
    bpf_get_task_stack(task, &record->stack, sizeof record->stack, 0);
  submit_evidence(record);
}

static __always_inline void sample_sleep(struct task_struct* task, struct task_state* state, __u64 begin,
                                         __u64 now) {
  if (!blaming || !is_stalled_sleep(state->clock.kind)) return;
  if (begin < state->sampled_until_ns) begin = state->sampled_until_ns;
  const __u64 weight = begin < now ? draw(state, WAITS_ASLEEP, now - begin, now) : 0;
  if (weight) report_sleep(task, state, begin, now, weight);
}
