// Counts every acquisition of a mutex, rwsem or rwlock, and times the holds of the first two.
// These are function hooks, which some kernels refuse.
#include "bpf/locks/holds.h"

#include "bpf/common/table.bpf.h"
#include "bpf/locks/lock_facts.bpf.h"

DEFINE_TABLE(struct lock_key, struct lock_holds)

// User space sizes it, and clears out the entries left behind by locks that another task released.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, struct hold_key);
  __type(value, struct hold);
} held SEC(".maps");

// Holds that found it full.
__u64 untimed;

static __noinline void count(const struct hold_key* hold, __u64 stack, __u32 type, __s64 held_ns) {
  void* active = active_table();
  if (!active) return;
  const struct lock_key key = {.address = hold->address, .stack = stack, .task = hold->task, .type = type};
  struct lock_holds* entry = bpf_map_lookup_elem(active, &key);
  if (!entry) {
    entry = new_entry(active, &key);
    if (!entry) return count_lost();
    identify((struct task_struct*)bpf_get_current_task(), hold->address, type, &entry->lock);
  }
  if (held_ns < 0) {
    __sync_fetch_and_add(&entry->acquired, 1);
  } else {
    __sync_fetch_and_add(&entry->hold_ns, held_ns);
    if (held_ns > entry->max_ns) entry->max_ns = held_ns;
  }
}

static __always_inline bool own_hold(__u64* context, struct hold_key* key) {
  const struct task_state* state = watched_state(current_task());
  if (!state || bpf_get_func_arg(context, 0, &key->address) != 0) return false;
  key->task = state->key;
  return true;
}

enum { TABLE_FULL = -7 };  // E2BIG

enum success { ALWAYS, IF_ZERO, IF_TRUE };

static __always_inline int acquire(__u64* context, enum lock_type type, enum success success) {
  charge(PRICE_OF_GLANCE);
  __u64 result = 0;
  if (success != ALWAYS &&
      (bpf_get_func_ret(context, &result) != 0 || ((__u32)result == 0) != (success == IF_ZERO)))
    return 0;
  struct hold_key key = {};
  if (!own_hold(context, &key)) return 0;
  charge(PRICE_OF_LOCK_HOLD);
  struct hold hold = {.stack = save_stack(context)};
  count(&key, hold.stack, type, -1);
  if (type == LOCK_RWLOCK) return 0;
  hold.since_ns = bpf_ktime_get_ns();
  const int error = bpf_map_update_elem(&held, &key, &hold, BPF_ANY);
  if (error == TABLE_FULL) {
    __sync_fetch_and_add(&untimed, 1);
  } else if (error) {
    count_lost();
  }
  return 0;
}

static __always_inline int release(__u64* context, enum lock_type type) {
  struct hold_key key = {};
  if (!own_hold(context, &key)) return 0;
  const struct hold* hold = bpf_map_lookup_elem(&held, &key);
  if (!hold) return 0;
  count(&key, hold->stack, type, bpf_ktime_get_ns() - hold->since_ns);
  bpf_map_delete_elem(&held, &key);
  return 0;
}

#define RELEASE(function, type) \
  SEC("fentry/" #function)      \
  int on_##function(__u64* context) { return release(context, type); }
#define ACQUIRE(function, type, success) \
  SEC("fexit/" #function)                \
  int on_##function(__u64* context) { return acquire(context, type, success); }

RELEASE(mutex_unlock, LOCK_MUTEX)
RELEASE(up_read, LOCK_RWSEM)
RELEASE(up_write, LOCK_RWSEM)
ACQUIRE(mutex_lock, LOCK_MUTEX, ALWAYS)
ACQUIRE(mutex_lock_interruptible, LOCK_MUTEX, IF_ZERO)
ACQUIRE(mutex_lock_killable, LOCK_MUTEX, IF_ZERO)
ACQUIRE(mutex_lock_io, LOCK_MUTEX, ALWAYS)
ACQUIRE(mutex_trylock, LOCK_MUTEX, IF_TRUE)
ACQUIRE(down_read, LOCK_RWSEM, ALWAYS)
ACQUIRE(down_read_interruptible, LOCK_RWSEM, IF_ZERO)
ACQUIRE(down_read_killable, LOCK_RWSEM, IF_ZERO)
ACQUIRE(down_read_trylock, LOCK_RWSEM, IF_TRUE)
ACQUIRE(down_write, LOCK_RWSEM, ALWAYS)
ACQUIRE(down_write_killable, LOCK_RWSEM, IF_ZERO)
ACQUIRE(down_write_trylock, LOCK_RWSEM, IF_TRUE)
ACQUIRE(_raw_read_lock, LOCK_RWLOCK, ALWAYS)
ACQUIRE(_raw_read_lock_bh, LOCK_RWLOCK, ALWAYS)
ACQUIRE(_raw_read_lock_irq, LOCK_RWLOCK, ALWAYS)
ACQUIRE(_raw_read_lock_irqsave, LOCK_RWLOCK, ALWAYS)
ACQUIRE(_raw_read_trylock, LOCK_RWLOCK, IF_TRUE)
ACQUIRE(_raw_write_lock, LOCK_RWLOCK, ALWAYS)
ACQUIRE(_raw_write_lock_bh, LOCK_RWLOCK, ALWAYS)
ACQUIRE(_raw_write_lock_irq, LOCK_RWLOCK, ALWAYS)
ACQUIRE(_raw_write_lock_irqsave, LOCK_RWLOCK, ALWAYS)
ACQUIRE(_raw_write_trylock, LOCK_RWLOCK, IF_TRUE)
// A real-time kernel's rwlocks.
ACQUIRE(rt_read_lock, LOCK_RWLOCK, ALWAYS)
ACQUIRE(rt_write_lock, LOCK_RWLOCK, ALWAYS)
