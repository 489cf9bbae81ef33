// Lists the tasks that are blocked, each with the lock that it waits for and that lock's holder now.
#include "bpf/stuck.h"

#include "bpf/lock_facts.bpf.h"

// Holders that user space wants to know more about.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1024);
  __type(key, __u64);
  __type(value, __u8);
} holders SEC(".maps");

bool list_holders;

static __always_inline char state_letter(struct task_struct* task) {
  const unsigned int bits = task->__state;
  if (task->exit_state) return 'Z';
  if (bits & TASK_STOPPED_OR_TRACED) return bits & 4 ? 'T' : 't';
  if (bits & TASK_NOLOAD) return 'I';
  if (bits & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT | TASK_FROZEN)) return 'D';
  if (bits & TASK_PARKED) return 'P';
  return bits & TASK_INTERRUPTIBLE ? 'S' : 'R';
}

SEC("iter/task")
int list(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task) return 0;
  const struct task_state* state = state_of(task);
  if (!state) return 0;
  const __u64 age = blocked_for(state, bpf_ktime_get_ns());
  const bool stuck = state->watched && age >= STUCK_AFTER_NS;
  const __u64 address = state->lock.address;
  const __u64 key = state->key;
  if (list_holders ? !bpf_map_lookup_elem(&holders, &key) : !stuck && !address) return 0;

  struct blocked_task record = {.key = key, .age_ns = age, .stuck = stuck, .state = state_letter(task)};
  const __u64 spin = state->spin_address;
  if (address) {
    __u32 certain = 0;
    identify(task, address, state->lock.type, &record.lock);
    record.owner = owner_of(address, state->lock.type, &certain);
    record.owner_certain = certain;
  } else if (spin && task->on_cpu) {
    identify(task, spin & ~1ULL, spin & 1 ? LOCK_RWLOCK : LOCK_SPINLOCK, &record.lock);
  }
  // The stack of a running task changes as it is read.
  if ((stuck || list_holders) && !task->on_cpu)
    bpf_get_task_stack(task, &record.stack, sizeof record.stack, 0);
  bpf_seq_write(context->meta->seq, &record, sizeof record);
  return 0;
}
