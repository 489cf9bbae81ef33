// Times sleeps on pthread mutexes and rwlocks, from the switches around them, so a lock that nobody waits for
// costs nothing. Every wait is counted, under the stack that was last sampled for its thread and lock.
#include "bpf/locks/user_locks.h"

#include "bpf/common/table.bpf.h"
#include "bpf/locks/wait_totals.bpf.h"
#include "bpf/tasks/futex_locks.bpf.h"

DEFINE_TABLE(struct lock_key, struct lock_waits)

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 256 << 10);
} stack_samples SEC(".maps");

// By a hash of the thread and the lock. A pair whose slot another has taken is sampled anew.
enum { SAMPLE_SLOTS = 4096 };

struct latest_sample {
  __u64 tag;
  __u64 time_ns;
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, SAMPLE_SLOTS);
  __type(key, __u32);
  __type(value, struct latest_sample);
} latest_samples SEC(".maps");

// User space fills this up again.
__s64 room_for_samples = 0;

#ifdef __TARGET_ARCH_arm64
enum { SAVED_WORDS = USER_REGISTER_WORDS, STACK_POINTER = 31 };
#else
enum { SAVED_WORDS = 21, STACK_POINTER = 19 };
#endif

static __always_inline bool copy_stack(__u64 id, __u64 task, __u64 lock) {
  struct user_stack_sample* sample = bpf_ringbuf_reserve(&stack_samples, sizeof *sample, 0);
  if (!sample) return false;
  sample->id = id;
  sample->task = task;
  sample->lock = lock;
  bpf_probe_read_kernel(sample->saved, SAVED_WORDS * sizeof(__u64), (void*)user_registers(current_task()));
  // The stack's end may be near, and a read across it gives nothing.
  const char* from = (char*)sample->saved[STACK_POINTER];
  __u64 pieces = 0;
#pragma unroll
  for (; pieces < USER_STACK_PIECES; ++pieces) {
    if (bpf_probe_read_user(sample->stack[pieces], USER_STACK_PIECE, from + pieces * USER_STACK_PIECE) != 0)
      break;
  }
  sample->pieces = pieces;
  bpf_ringbuf_submit(sample, BPF_RB_NO_WAKEUP);
  return true;
}

// Returns the id of the sample that stands for this wait, or 0.
VERIFIED_ONCE __u64 sample_stack(__u64 task, __u64 lock, __u64 now) {
  enum { SAMPLE_LIFE_NS = 50000000 };
  const __u64 tag = mix(task, lock);
  const __u32 slot = tag % SAMPLE_SLOTS;
  struct latest_sample* latest = bpf_map_lookup_elem(&latest_samples, &slot);
  if (!latest) return 0;
  const __u64 known = latest->tag == tag ? mix(tag, latest->time_ns) : 0;
  // Half of the room is kept for those that have no sample yet.
  if (known && (now - latest->time_ns < SAMPLE_LIFE_NS || room_for_samples <= USER_STACKS_PER_LOOK / 2))
    return known;
  if (room_for_samples <= 0 || !TAKE_ONE(&room_for_samples) || !copy_stack(mix(tag, now), task, lock))
    return known;
  *latest = (struct latest_sample){tag, now};
  return mix(tag, now);
}

static __always_inline void begin_wait(struct task_struct* task) {
  struct task_state* state = task->mm ? watched_state(task) : 0;
  if (!state) return;
  const struct system_call call = system_call_of(task, state);
  const __u32 operation = call.arguments[1] & FUTEX_COMMAND;
  if (call.number != CALL_futex || !may_be_lock(operation, call.arguments[2])) return;
  charge(PRICE_OF_LOCK_WAIT);
  struct futex_lock lock = {};
  find_futex_lock(&state->counted_lock, call.arguments[0], operation, call.arguments[2], &lock);
  if (!lock.address) return;
  const __u64 now = bpf_ktime_get_ns();
  state->user_wait =
      (struct lock_wait){.address = lock.address,
                         .since_ns = now,
                         .stack = sample_stack(state->key, lock.address, now),
                         .owner = lock.owner,
                         .owner_certain = (call.arguments[1] & FUTEX_PRIVATE ? TRAIT_PRIVATE : 0) |
                                          (READ(task, thread_pid, level) ? TRAIT_IN_PID_NAMESPACE : 0),
                         .type = lock.is_rwlock ? USER_RWLOCK : USER_MUTEX};
}

VERIFIED_ONCE int end_wait(struct task_state* state) {
  if (!state) return 0;
  struct lock_wait* wait = &state->user_wait;
  const __u64 waited = bpf_ktime_get_ns() - wait->since_ns;
  const __u64 bucket = bucket_of(waited);
  const struct lock_key key = {wait->address, wait->stack,         state->key,           wait->owner,
                               wait->type,    wait->owner_certain, bucket / BAND_BUCKETS};
  wait->address = 0;
  void* active = active_table();
  if (!active) return 0;
  struct lock_waits* entry = bpf_map_lookup_elem(active, &key);
  if (!entry) entry = new_entry(active, &key);
  if (entry) add_wait(entry, waited, bucket, true);
  return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct* prev, struct task_struct* next) {
  charge(PRICE_OF_GLANCE);
  if (!preempt && state_bits(prev) & TASK_INTERRUPTIBLE) begin_wait(prev);
  struct task_state* state = next->mm ? state_of(next) : 0;
  if (state && state->user_wait.address) end_wait(state);
  return 0;
}
