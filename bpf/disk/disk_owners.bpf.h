// Finds the process and the file behind a bio. The task that submits it is often neither: writeback is done
// by kernel workers, and so is the release of bios that io.max has held back.
#pragma once

#include "bpf/disk/disk.h"
#include "bpf/disk/disk_types.h"
#include "bpf/tasks/names.bpf.h"

struct dirtier {
  __u64 key;
  __u32 process;
  __u32 owner_type;
};

// The last task to dirty each file, by the address of its address_space.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1);
  __type(key, __u64);
  __type(value, struct dirtier);
} dirtiers SEC(".maps");

// Threads that have begun to dirty files. Their pages may be written long after they have exited.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 64 << 10);
} new_writers SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1024);
  __type(key, struct throttle_key);
  __type(value, struct throttle_limits);
} throttles SEC(".maps");

static __always_inline bool is_loop_worker(__u32 flags) {
  const __u32 marks = PROCESS_KERNEL_THREAD | PROCESS_LOCAL_THROTTLE | PROCESS_NO_IO;
  return (flags & marks) == marks;
}

static __always_inline void own_by_cgroup(struct bio* bio, struct disk_source* source) {
  source->owner_type = OWNER_CGROUP;
  source->owner =
      bpf_core_field_exists(bio->bi_blkg) ? name_cgroup(BPF_CORE_READ(bio, bi_blkg, blkcg, css.cgroup)) : 0;
}

// Only a folio's first page has its mapping. Each later one has an odd link to that page: its address or, in
// newer kernels, a mask, which is higher than any page's address.
static __always_inline struct address_space* mapping_of(struct page* page) {
  struct page___head* early = (void*)page;
  const __u64 link = bpf_core_field_exists(early->compound_head)
                         ? BPF_CORE_READ(early, compound_head)
                         : BPF_CORE_READ((struct page___info*)page, compound_info);
  if (link & 1) page = (void*)(link > (__u64)page ? (__u64)page & link : link - 1);
  return BPF_CORE_READ(page, mapping);
}

static __always_inline bool is_on(struct inode* inode, struct bio* bio) {
  struct super_block___disk* super = (void*)BPF_CORE_READ(inode, i_sb);
  return inode && BPF_CORE_READ(super, s_bdev, bd_disk) == disk_of(bio);
}

// The file of a direct request through iomap, as those of ext4 and XFS are.
static __always_inline struct inode* direct_file(struct bio* bio) {
  struct iomap_dio* direct = BPF_CORE_READ(bio, bi_private);
  if (!direct || !bpf_core_field_exists(direct->iocb)) return 0;
  struct inode* inode = BPF_CORE_READ(direct, iocb, ki_filp, f_inode);
  return is_on(inode, bio) ? inode : 0;
}

static __always_inline bool releases_throttled(struct task_struct* task, struct bio* bio) {
  if (!bpf_core_field_exists(((struct request_queue*)0)->td)) return false;
  struct throtl_data* throttle = BPF_CORE_READ(disk_of(bio), queue, td);
  struct task_struct___disk* thread = (void*)task;
  // It had no field of its own before Linux 5.17.
  struct worker* worker = bpf_core_field_exists(thread->worker_private)
                              ? BPF_CORE_READ(thread, worker_private, data)
                              : BPF_CORE_READ(thread, set_child_tid, data);
  return throttle &&
         BPF_CORE_READ(worker, current_work) == __builtin_preserve_access_index(&throttle->dispatch_work);
}

struct tightest {
  struct blkcg_gq* group;
  struct throtl_data* throttle;
  __u64 is_write;
  struct cgroup* cgroup;
  struct throttle_limits limits;
};

// Each step looks at one policy of one group, on the way to the root.
static long tightest_step(__u32 index, struct tightest* walk) {
  struct blkcg_gq* group = walk->group;
  if (!group) return 1;
  const __u32 policies = bpf_core_field_size(group->pd) / sizeof(void*);
  if (index % policies == policies - 1) walk->group = BPF_CORE_READ(group, parent);
  struct throtl_grp* rules =
      (void*)read_word((__u64*)__builtin_preserve_access_index(&group->pd) + index % policies);
  if (!rules || BPF_CORE_READ(rules, td) != walk->throttle) return 0;
  // Until Linux 6.10 each direction had a low limit before its maximum.
  const __u64 stride = bpf_core_field_size(rules->bps) / (2 * sizeof(__u64));
  const __u64 slot = walk->is_write * stride + stride - 1;
  const __u64 bytes = read_word((__u64*)__builtin_preserve_access_index(&rules->bps) + slot);
  const __u32 requests = read_word((__u32*)__builtin_preserve_access_index(&rules->iops) + slot);
  if (bytes >= walk->limits.bytes_per_second && requests >= walk->limits.per_second) return 0;
  walk->limits = (struct throttle_limits){bytes, requests};
  walk->cgroup = BPF_CORE_READ(group, blkcg, css.cgroup);
  return 0;
}

static __always_inline void note_throttle(struct bio* bio, const struct disk_source* source) {
  enum { MOST_STEPS = 128 };
  struct tightest walk = {BPF_CORE_READ(bio, bi_blkg),
                          BPF_CORE_READ(disk_of(bio), queue, td),
                          source->operation != DISK_READ,
                          0,
                          {~0ULL, ~0U}};
  REPEAT(MOST_STEPS, MOST_STEPS / 3, tightest_step, &walk);
  const struct throttle_key key = {name_cgroup(walk.cgroup), source->device, walk.is_write};
  if (key.cgroup) bpf_map_update_elem(&throttles, &key, &walk.limits, BPF_ANY);
}

// No tracepoint sees a bio before io.max holds it back. A direct one names the task that sent it, and if that
// task is waiting for it, it went to sleep just then.
static __always_inline void own_by_waiter(struct task_struct* worker, struct bio* bio,
                                          struct pending_request* request) {
  struct iomap_dio* direct = BPF_CORE_READ(bio, bi_private);
  struct task_struct* waiter = BPF_CORE_READ(direct, submit.waiter);
  request->source.owner = probed_key_of(waiter);
  request->process = BPF_CORE_READ(waiter, tgid);
  if (!bpf_core_field_exists(waiter->se.cfs_rq) || !is_blocked_state(probed_state_bits(waiter))) return;
  struct rq* queue = BPF_CORE_READ(waiter, se.cfs_rq, rq);
  const __u64 last_ran =
      BPF_CORE_READ(waiter, se.exec_start) + BPF_CORE_READ(queue, clock) - BPF_CORE_READ(queue, clock_task);
  const __u64 asleep = BPF_CORE_READ(worker, se.cfs_rq, rq, clock) - last_ran;
  if (asleep >= request->since_ns) return;
  request->throttled_ns = asleep;
  request->since_ns -= asleep;
}

static __always_inline void find_owner(struct task_struct* task, struct bio* bio,
                                       struct pending_request* request) {
  enum { NOT_A_FILE = 3, BLOCK_DEVICE_MAGIC = 0x62646576 };
  const __u32 flags = READ(task, flags);
  const bool has_pages = request->source.operation <= DISK_WRITE;
  struct address_space* mapping = has_pages ? mapping_of(BPF_CORE_READ(bio, bi_io_vec, bv_page)) : 0;
  struct inode* cached = mapping && !((__u64)mapping & NOT_A_FILE) ? BPF_CORE_READ(mapping, host) : 0;
  const struct dirtier* dirtier =
      cached && request->source.operation == DISK_WRITE ? bpf_map_lookup_elem(&dirtiers, &mapping) : 0;
  // A mounted device's own cache holds the metadata of everybody.
  if (dirtier && BPF_CORE_READ(cached, i_sb, s_magic) == BLOCK_DEVICE_MAGIC &&
      BPF_CORE_READ(CONTAINER_OF(cached, struct bdev_inode, vfs_inode), bdev.bd_holder))
    dirtier = 0;
  if (!dirtier && !is_on(cached, bio)) cached = 0;
  struct inode* direct = has_pages && !cached ? direct_file(bio) : 0;
  request->inode = (__u64)cached | (__u64)direct;

  const bool throttled = flags & PROCESS_WORKQUEUE && releases_throttled(task, bio);
  if (throttled) note_throttle(bio, &request->source);
  struct task_state* state = state_of(task);
  if (state) state->disk = request->source.device;
  if (dirtier) {
    request->source.owner = dirtier->key;
    request->source.owner_type = dirtier->owner_type;
    request->process = dirtier->process;
  } else if (is_loop_worker(flags)) {
    request->source.owner_type = OWNER_LOOP;
  } else if (throttled && direct) {
    own_by_waiter(task, bio, request);
  } else if (throttled || !state || (cached && flags & PROCESS_WORKQUEUE)) {
    own_by_cgroup(bio, &request->source);
  } else {
    request->source.owner = state->key;
    request->source.owner_type = flags & PROCESS_KERNEL_THREAD ? OWNER_KERNEL_THREAD : OWNER_TASK;
    request->process = READ(task, tgid);
  }
}

static __always_inline int note_dirtier(struct address_space* mapping) {
  struct task_struct* task = current_task();
  const __u32 flags = READ(task, flags);
  // Kernel threads dirty again what a process dirtied first.
  struct task_state* state = !(flags & PROCESS_KERNEL_THREAD) || is_loop_worker(flags) ? state_of(task) : 0;
  if (!state || !mapping) return 0;
  struct super_block___disk* super = (void*)mapping->host->i_sb;
  if (super->s_bdev) state->disk = number_of_disk(super->s_bdev->bd_disk);
  const __u64 address = (__u64)mapping;
  const struct dirtier now = {state->key, READ(task, tgid), is_loop_worker(flags) ? OWNER_LOOP : OWNER_TASK};
  struct dirtier* known = bpf_map_lookup_elem(&dirtiers, &address);
  if (known && known->key == now.key) return 0;
  if (known) {
    *known = now;
  } else {
    bpf_map_update_elem(&dirtiers, &address, &now, BPF_ANY);
  }
  if (!state->announced_as_writer)
    state->announced_as_writer = publish(&new_writers, &state->key, sizeof state->key) == 0;
  return 0;
}

SEC("tp_btf/writeback_dirty_folio")
int BPF_PROG(on_dirty_folio, void* folio, struct address_space* mapping) { return note_dirtier(mapping); }

// Its name before Linux 5.16.
SEC("tp_btf/writeback_dirty_page")
int BPF_PROG(on_dirty_page, void* page, struct address_space* mapping) { return note_dirtier(mapping); }

static long older_mount(__u32 index, struct walk* walk) {
  struct mount___chain* mount = (void*)walk->mount;
  struct mount* next = BPF_CORE_READ(mount, mnt_next_for_sb);
  if (next) walk->mount = next;
  return !next;
}

// A request knows no mount, so the path is by the file system's oldest. Returns the key of the name.
static __always_inline __u64 name_by_inode(struct inode* inode) {
  void* alias = BPF_CORE_READ((struct inode___disk*)inode, i_dentry.first);
  if (!alias) return FILE_UNKNOWN;
  struct dentry* dentry = bpf_core_field_exists(((struct dentry___union*)0)->d_u.d_alias)
                              ? (void*)CONTAINER_OF(alias, struct dentry___union, d_u.d_alias)
                              : (void*)CONTAINER_OF(alias, struct dentry___plain, d_alias);
  // Other tabs have the path that a task sees, under a key of their own.
  const __u64 key = mix(key_of_inode(inode), 1);
  const __u64 version = mix((__u64)BPF_CORE_READ(dentry, d_parent), BPF_CORE_READ(dentry, d_name.hash_len));
  struct spelling* spelling = begin_name(ANNOUNCE_FILE, key, version);
  if (!spelling) return key;
  spelling->record.inode = BPF_CORE_READ(inode, i_ino);
  spelling->record.device = device_of(inode);
  spelling->record.flags |= BPF_CORE_READ(inode, i_nlink) ? 0 : NAME_DELETED;
  void* super = BPF_CORE_READ(inode, i_sb);
  struct walk walk = {spelling, dentry, 0};
  if (bpf_core_field_exists(((struct mount___list*)0)->mnt_instance)) {
    void* first = BPF_CORE_READ((struct super_block___disk*)super, s_mounts.next);
    walk.mount = (void*)CONTAINER_OF(first, struct mount___list, mnt_instance);
  } else {
    walk.mount = BPF_CORE_READ((struct super_block___chain*)super, s_mounts);
    REPEAT(MOST_COMPONENTS, MOST_BASIC_COMPONENTS, older_mount, &walk);
  }
  REPEAT(MOST_COMPONENTS, MOST_BASIC_COMPONENTS, path_step, &walk);
  end_name(spelling, version);
  return key;
}
