// What can be told about a lock from its address, and the stack of the task that takes it.
#pragma once

#include "bpf/locks.h"
#include "bpf/task_state.bpf.h"

// By the hash of the frames, so a stack that finds no room is missing, never mistaken for another.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 2048);
  __type(key, __u64);
  __type(value, struct kernel_stack);
} stacks SEC(".maps");

static __noinline __u64 save_stack(void* context) {
  // Some verifiers take the helper for a reader of this buffer.
  struct kernel_stack stack = {};
  if (bpf_get_stack(context, &stack, sizeof stack, 0) <= 0) return 0;
  __u64 hash = 0;
#pragma unroll
  for (int index = 0; index < STACK_DEPTH; ++index) hash = mix(hash, stack.frames[index]);
  if (!bpf_map_lookup_elem(&stacks, &hash)) bpf_map_update_elem(&stacks, &hash, &stack, BPF_NOEXIST);
  return hash;
}

// Returns the holder's key, or 0. A reader-held rwsem remembers one reader, which may have left.
static __always_inline __u64 owner_of(__u64 address, __u32 type, __u32* certain) {
  enum { READER_OWNED = 1, FLAG_BITS = 7 };
  __u64 word = 0;
  if (type == LOCK_MUTEX) word = BPF_CORE_READ((struct mutex*)address, owner.counter);
  if (type == LOCK_RWSEM) word = BPF_CORE_READ((struct rw_semaphore*)address, owner.counter);
  if (type == LOCK_RT_MUTEX) word = (__u64)BPF_CORE_READ((struct rt_mutex_base*)address, owner);
  struct task_struct* owner = (void*)(word & ~(__u64)FLAG_BITS);
  *certain = owner && !(type == LOCK_RWSEM && word & READER_OWNED);
  return owner ? key_of(owner) : 0;
}

// A role is believed only when the supposed container points back at itself.
static __always_inline bool is_inode(struct inode* inode, struct lock_identity* lock) {
  if (!inode || BPF_CORE_READ(inode, i_data.host) != inode) return false;
  lock->detail = BPF_CORE_READ(inode, i_ino);
  return true;
}

static __always_inline bool is_mapping(struct address_space* mapping, struct lock_identity* lock) {
  return is_inode(CONTAINER_OF(mapping, struct inode, i_data), lock);
}

static __always_inline enum lock_role rwsem_role(struct task_struct* task, struct lock_identity* lock) {
  struct mm_struct* mm = CONTAINER_OF(lock->address, struct mm_struct, mmap_lock);
  if (mm == BPF_CORE_READ(task, mm)) return ROLE_MMAP_LOCK;
  if (bpf_core_field_exists(mm->owner) && BPF_CORE_READ(mm, owner, mm) == mm) return ROLE_MMAP_LOCK;
  if (is_inode(CONTAINER_OF(lock->address, struct inode, i_rwsem), lock)) return ROLE_INODE;
  if (is_mapping(CONTAINER_OF(lock->address, struct address_space, invalidate_lock), lock))
    return ROLE_INVALIDATE;
  if (is_mapping(CONTAINER_OF(lock->address, struct address_space, i_mmap_rwsem), lock))
    return ROLE_FILE_MAPPINGS;
  return ROLE_NONE;
}

static __always_inline enum lock_role spinlock_role(struct task_struct* task, struct lock_identity* lock) {
  struct rq* queue = CONTAINER_OF(lock->address, struct rq, __lock);
  if (bpf_core_field_exists(queue->cfs.rq) && BPF_CORE_READ(queue, cfs.rq) == queue) {
    lock->detail = BPF_CORE_READ(queue, cpu);
    return ROLE_RUN_QUEUE;
  }
  if (CONTAINER_OF(lock->address, struct sighand_struct, siglock) == BPF_CORE_READ(task, sighand))
    return ROLE_SIGNALS;
  struct zone* zone = CONTAINER_OF(lock->address, struct zone, lock);
  const __u64 offset = (__u64)zone - (__u64)BPF_CORE_READ(zone, zone_pgdat);
  const __u64 zone_size = bpf_core_type_size(struct zone);
  return offset < 8 * zone_size && offset % zone_size == 0 ? ROLE_ZONE : ROLE_NONE;
}

static __noinline void identify(struct task_struct* task, __u64 address, __u32 type,
                                struct lock_identity* lock) {
  *lock = (struct lock_identity){.address = address, .type = type};
  if (type == LOCK_RWSEM) lock->role = rwsem_role(task, lock);
  if (type == LOCK_SPINLOCK) lock->role = spinlock_role(task, lock);
  if (type != LOCK_MUTEX) return;
  struct file* file = CONTAINER_OF(address, struct file, f_pos_lock);
  struct inode* inode = BPF_CORE_READ(file, f_inode);
  if (BPF_CORE_READ(file, f_path.dentry, d_inode) == inode && is_inode(inode, lock))
    lock->role = ROLE_FILE_POSITION;
}
