// Finds the process and the file behind a bio. The task that submits it is often neither: writeback is done
// by kernel workers, and so is the release of bios that io.max has held back.
#pragma once

#include "bpf/disk/disk_writers.bpf.h"

static __always_inline void own_by_cgroup(struct bio* bio, struct disk_source* source) {
  source->owner_type = OWNER_CGROUP;
  source->owner = knows_request_cgroups() ? name_cgroup(BPF_CORE_READ(bio, bi_blkg, blkcg, css.cgroup)) : 0;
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

// Whether it is a file whose data the bio's device holds.
static __always_inline bool is_on(struct inode* inode, struct bio* bio) {
  enum { FIRST_BTRFS_FILE = 256 };
  if (!inode) return false;
  struct super_block* super = BPF_CORE_READ(inode, i_sb);
  if (BPF_CORE_READ((struct super_block___disk*)super, s_bdev, bd_disk) == disk_of(bio)) return true;
  return BPF_CORE_READ(super, s_magic) == BTRFS_MAGIC && BPF_CORE_READ(inode, i_ino) >= FIRST_BTRFS_FILE;
}

// The file of a direct request through iomap, as those of ext4 and XFS are.
static __always_inline struct inode* direct_file(struct bio* bio) {
  if (!knows_request_files() || !HAS(iomap_dio, iocb) || !HAS(kiocb, ki_filp)) return 0;
  struct iomap_dio* direct = BPF_CORE_READ(bio, bi_private);
  if (!direct) return 0;
  struct inode* inode = BPF_CORE_READ(direct, iocb, ki_filp, f_inode);
  return is_on(inode, bio) ? inode : 0;
}

// No tracepoint sees a bio before io.max holds it back. A direct one names the task that sent it, and if that
// task is waiting for it, it went to sleep just then.
static __always_inline void own_by_waiter(struct task_struct* worker, struct bio* bio,
                                          struct pending_request* request) {
  if (!HAS(iomap_dio, submit.waiter)) return;
  struct iomap_dio* direct = BPF_CORE_READ(bio, bi_private);
  struct task_struct* waiter = BPF_CORE_READ(direct, submit.waiter);
  request->source.owner = probed_key_of(waiter);
  request->process = BPF_CORE_READ(waiter, tgid);
  if (!HAS(task_struct, se.cfs_rq) || !HAS(task_struct, se.exec_start) || !HAS(cfs_rq, rq) ||
      !HAS(rq, clock) || !HAS(rq, clock_task) || !is_blocked_state(probed_state_bits(waiter)))
    return;
  struct rq* queue = BPF_CORE_READ(waiter, se.cfs_rq, rq);
  const __u64 last_ran =
      BPF_CORE_READ(waiter, se.exec_start) + BPF_CORE_READ(queue, clock) - BPF_CORE_READ(queue, clock_task);
  const __u64 asleep = BPF_CORE_READ(worker, se.cfs_rq, rq, clock) - last_ran;
  if (asleep >= request->since_ns) return;
  request->throttled_ns = asleep;
  request->since_ns -= asleep;
}

// Finds the file whose cached pages the bio carries. Returns whether it knows who dirtied them, as the owner.
static __always_inline bool own_by_dirtier(struct bio* bio, struct pending_request* request) {
  enum { NOT_A_FILE = 3, BLOCK_DEVICE_MAGIC = 0x62646576 };
  if (!knows_request_files() || request->source.operation > DISK_WRITE) return false;
  struct address_space* mapping = mapping_of(BPF_CORE_READ(bio, bi_io_vec, bv_page));
  struct inode* inode = mapping && !((__u64)mapping & NOT_A_FILE) ? BPF_CORE_READ(mapping, host) : 0;
  if (!inode) return false;
  const bool is_write = request->source.operation == DISK_WRITE;
  const bool is_device = BPF_CORE_READ(inode, i_sb, s_magic) == BLOCK_DEVICE_MAGIC;
  // A mounted device's own cache holds the metadata of everybody.
  if (is_device &&
      (!is_write || BPF_CORE_READ(CONTAINER_OF(inode, struct bdev_inode, vfs_inode), bdev.bd_holder)))
    return false;
  const struct dirtier* dirtier = is_write ? bpf_map_lookup_elem(&dirtiers, &mapping) : 0;
  if (dirtier || is_device || is_on(inode, bio)) request->inode = (__u64)inode;
  if (!dirtier) return false;
  request->source.owner = dirtier->key;
  request->source.owner_type = dirtier->owner_type;
  request->process = dirtier->process;
  return true;
}

// `throttled` says that the task releases what io.max has held back.
static __always_inline void find_owner(struct task_struct* task, struct bio* bio, bool throttled,
                                       struct pending_request* request) {
  const __u32 flags = READ(task, flags);
  const __u64 loop = is_loop_worker(flags) ? loop_served_by(task, flags) : 0;
  struct task_state* state = state_of(task);
  if (state) {
    state->disk = request->source.device;
    if (flags & PROCESS_KERNEL_THREAD) note_relay(state->key, request->source.device, loop, request->bytes);
  }
  if (own_by_dirtier(bio, request)) return;
  const bool cached = request->inode;
  if (!cached && request->source.operation <= DISK_WRITE) request->inode = (__u64)direct_file(bio);

  // A journal's thread writes files' pages too, before it commits.
  const __u32 for_others =
      request->source.operation == DISK_WRITE ? PROCESS_KERNEL_THREAD : PROCESS_WORKQUEUE;
  if (is_loop_worker(flags)) {
    request->source.owner = loop;
    request->source.owner_type = OWNER_LOOP;
  } else if (throttled && !cached && request->inode) {
    own_by_waiter(task, bio, request);
  } else if (throttled || !state || (cached && flags & for_others)) {
    own_by_cgroup(bio, &request->source);
  } else {
    request->source.owner = state->key;
    request->source.owner_type = flags & PROCESS_KERNEL_THREAD ? OWNER_KERNEL_THREAD : OWNER_TASK;
    request->process = READ(task, tgid);
  }
}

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
  const __u64 version = mix((__u64)BPF_CORE_READ(dentry, d_parent), READ_IF_THERE(dentry, d_name.hash_len));
  struct spelling* spelling = begin_name(ANNOUNCE_FILE, key, version);
  if (!spelling) return key;
  spelling->record.inode = BPF_CORE_READ(inode, i_ino);
  spelling->record.device = device_of(inode);
  spelling->record.flags |= HAS(inode, i_nlink) && !BPF_CORE_READ(inode, i_nlink) ? NAME_DELETED : 0;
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
