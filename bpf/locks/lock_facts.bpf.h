// What can be told about a lock from its address, and the stack of the task that takes it.
#pragma once

#include "bpf/locks/locks.h"
#include "bpf/tasks/task_state.bpf.h"

// By the hash of the frames, so a stack that finds no room is missing, never mistaken for another.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 2048);
  __type(key, __u64);
  __type(value, struct kernel_stack);
} stacks SEC(".maps");

VERIFIED_ONCE __u64 hash_of_stack(const struct kernel_stack* stack) {
  if (!stack) return 0;
  __u64 hash = 0;
#pragma nounroll
  for (int index = 0; index < STACK_DEPTH; ++index) hash = mix(hash, stack->frames[index]);
  return hash;
}

static __noinline __u64 save_stack(void* context) {
  // Some verifiers take the helper for a reader of this buffer.
  struct kernel_stack stack = {};
  if (bpf_get_stack(context, &stack, sizeof stack, 0) <= 0) return 0;
  const __u64 hash = hash_of_stack(&stack);
  if (!bpf_map_lookup_elem(&stacks, &hash)) bpf_map_update_elem(&stacks, &hash, &stack, BPF_NOEXIST);
  return hash;
}

// On a real-time kernel, each sleeping lock is built around an rt_mutex, which has its owner.
static __always_inline bool is_realtime(void) {
  return bpf_core_field_exists(((struct rw_semaphore___realtime*)0)->rwbase);
}

static __always_inline __u64 rt_mutex_offset(__u32 type) {
  if (type != LOCK_RWSEM || !is_realtime()) return 0;
  return __builtin_preserve_field_info(((struct rwbase_rt*)0)->rtmutex, BPF_FIELD_BYTE_OFFSET);
}

static __always_inline __u64 owner_word(__u64 address, __u32 type) {
  struct rt_mutex_base* inner = (void*)(address + rt_mutex_offset(type));
  if (type == LOCK_RT_MUTEX || (is_realtime() && type <= LOCK_RWSEM))
    return bpf_core_field_exists(inner->owner) ? (__u64)LOAD(inner, owner) : 0;
  if (is_realtime()) return 0;
  if (type == LOCK_MUTEX) return HAS(mutex, owner) ? LOAD((struct mutex*)address, owner.counter) : 0;
  return type == LOCK_RWSEM && HAS(rw_semaphore, owner) ? LOAD((struct rw_semaphore*)address, owner.counter)
                                                        : 0;
}

// Returns the holder's key, or 0. A reader-held rwsem remembers one reader, which may have left.
static __always_inline __u64 owner_of(__u64 address, __u32 type, __u32* certain) {
  enum { READER_OWNED = 1, FLAG_BITS = 7 };
  const __u64 word = owner_word(address, type);
  struct task_struct* owner = (void*)(word & ~(__u64)FLAG_BITS);
  const __u64 key = owner ? probed_key_of(owner) : 0;
  // A writer that waits for a real-time rwsem's readers holds its rt_mutex meanwhile.
  if (owner == current_task()) return *certain = 0;
  *certain = owner && (is_realtime() || type != LOCK_RWSEM || !(word & READER_OWNED));
  return key;
}

// What would have the lock as that field, or null if this kernel has no such field.
#define AROUND(lock, structure, field) \
  (struct structure*)(HAS(structure, field) ? KEEP_IN_BRANCH(CONTAINER_OF(lock, struct structure, field)) : 0)

// A role is believed only when the supposed container points back at itself.
static __always_inline bool is_inode(struct inode* inode, struct lock_identity* lock) {
  if (!inode || READ_IF_THERE(inode, i_data.host) != inode) return false;
  lock->detail = READ_IF_THERE(inode, i_ino);
  return true;
}

static __always_inline bool is_mapping(struct address_space* mapping, struct lock_identity* lock) {
  return mapping && is_inode(AROUND(mapping, inode, i_data), lock);
}

static __always_inline enum lock_role rwsem_role(struct task_struct* task, struct lock_identity* lock) {
  struct mm_struct* mm = AROUND(lock->address, mm_struct, mmap_lock);
  if (mm && mm == BPF_CORE_READ(task, mm)) return ROLE_MMAP_LOCK;
  if (mm && HAS(mm_struct, owner) && BPF_CORE_READ(mm, owner, mm) == mm) return ROLE_MMAP_LOCK;
  if (is_inode(AROUND(lock->address, inode, i_rwsem), lock)) return ROLE_INODE;
  if (is_mapping(AROUND(lock->address, address_space, invalidate_lock), lock)) return ROLE_INVALIDATE;
  if (is_mapping(AROUND(lock->address, address_space, i_mmap_rwsem), lock)) return ROLE_FILE_MAPPINGS;
  return ROLE_NONE;
}

static __always_inline enum lock_role spinlock_role(struct task_struct* task, struct lock_identity* lock) {
  if (bpf_core_field_exists(((struct rq*)0)->__lock) && bpf_core_field_exists(((struct rq*)0)->cfs.rq)) {
    struct rq* queue = CONTAINER_OF(lock->address, struct rq, __lock);
    if (BPF_CORE_READ(queue, cfs.rq) == queue) {
      lock->detail = READ_IF_THERE(queue, cpu);
      return ROLE_RUN_QUEUE;
    }
  }
  const struct sighand_struct* handlers = AROUND(lock->address, sighand_struct, siglock);
  if (handlers && handlers == READ_IF_THERE(task, sighand)) return ROLE_SIGNALS;
  if (!HAS(zone, lock) || !HAS(zone, zone_pgdat)) return ROLE_NONE;
  struct zone* zone = CONTAINER_OF(lock->address, struct zone, lock);
  const __u64 offset = (__u64)zone - (__u64)BPF_CORE_READ(zone, zone_pgdat);
  const __u64 zone_size = bpf_core_type_size(struct zone);
  return offset < 8 * zone_size && offset % zone_size == 0 ? ROLE_ZONE : ROLE_NONE;
}

static __always_inline enum lock_role mutex_role(struct lock_identity* lock) {
  if (!HAS(file, f_pos_lock) || !HAS(file, f_inode) || !HAS(file, f_path.dentry) || !HAS(dentry, d_inode))
    return ROLE_NONE;
  struct file* file = CONTAINER_OF(lock->address, struct file, f_pos_lock);
  struct inode* inode = BPF_CORE_READ(file, f_inode);
  return BPF_CORE_READ(file, f_path.dentry, d_inode) == inode && is_inode(inode, lock) ? ROLE_FILE_POSITION
                                                                                       : ROLE_NONE;
}

// A real-time kernel tells only of the rt_mutex. If a lock around it has a role, it is that lock.
static __noinline void identify(struct task_struct* task, __u64 address, __u32 type,
                                struct lock_identity* lock) {
  const bool is_inner = type == LOCK_RT_MUTEX && is_realtime();
  if (type == LOCK_RWSEM || is_inner) {
    *lock = (struct lock_identity){address - (is_inner ? rt_mutex_offset(LOCK_RWSEM) : 0), 0, LOCK_RWSEM};
    if ((lock->role = rwsem_role(task, lock))) return;
  }
  *lock = (struct lock_identity){address, 0, LOCK_MUTEX};
  if ((type == LOCK_MUTEX || is_inner) && (lock->role = mutex_role(lock))) return;
  lock->type = LOCK_SPINLOCK;
  if ((type == LOCK_SPINLOCK || is_inner) && (lock->role = spinlock_role(task, lock))) return;
  lock->type = type;
}
