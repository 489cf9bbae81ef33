// Spells out the paths of cgroups and files, once, while the kernel's objects are still there.
#pragma once

#include "bpf/tasks/files.h"
#include "bpf/tasks/task_state.bpf.h"

enum {
  COMPONENT_BYTES = 256,
  MOST_COMPONENTS = 256,
  MOST_BASIC_COMPONENTS = 32,
  ANON_INODE_FS_MAGIC = 0x09041934,
  TMPFS_MAGIC = 0x01021994,
  OVERLAYFS_MAGIC = 0x794c7630,
};
#define BTRFS_MAGIC 0x9123683eUL

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 2 << 20);
} announcements SEC(".maps");

struct announced {
  __u64 time_ns;
  __u64 version;
};

// A name that is pushed out of this is just announced again.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 8192);
  __type(key, __u64);
  __type(value, struct announced);
} announced_names SEC(".maps");

struct spelling {
  struct name_record record;
  char text[PATH_BYTES + COMPONENT_BYTES];
  __u32 busy;
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct spelling);
} spellings SEC(".maps");

const volatile struct btrfs_layout btrfs = {0, 0};

// The reader comes by on its own; it is woken only to keep the ring from filling up.
static __always_inline __u64 wakeup_for(void* ring) {
  const bool urgent =
      bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) * 4 > bpf_ringbuf_query(ring, BPF_RB_RING_SIZE);
  return urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline long publish(void* ring, void* record, __u64 size) {
  return bpf_ringbuf_output(ring, record, size, wakeup_for(ring));
}

// Null if this version of the name has been announced lately, or a preempted program has the buffer.
static __always_inline struct spelling* begin_name(__u32 type, __u64 key, __u64 version) {
  const struct announced* known = bpf_map_lookup_elem(&announced_names, &key);
  if (known && known->version == version && bpf_ktime_get_ns() - known->time_ns < NAME_LIFETIME_NS) return 0;
  const __u32 zero = 0;
  struct spelling* spelling = bpf_map_lookup_elem(&spellings, &zero);
  if (!spelling || !CLAIM(&spelling->busy, 1)) return 0;
  spelling->record = (struct name_record){.type = type, .flags = NAME_CUT, .key = key};
  return spelling;
}

static __always_inline void end_name(struct spelling* spelling, __u64 version) {
  const struct announced now = {bpf_ktime_get_ns(), version};
  const __u64 wakeup = wakeup_for(&announcements);
  // No call may come between the check and the use: Linux 5.10 forgets the bounds of what is spilled.
  __u64 length = spelling->record.length;
  barrier_var(length);
  if (length <= sizeof spelling->text &&
      bpf_ringbuf_output(&announcements, spelling, sizeof spelling->record + length, wakeup) == 0) {
    bpf_map_update_elem(&announced_names, &spelling->record.key, &now, BPF_ANY);
  } else {
    count_lost();
  }
  spelling->busy = 0;
}

static __always_inline bool add_component(struct spelling* spelling, const void* name) {
  __u64 length = spelling->record.length;
  barrier_var(length);
  if (length >= PATH_BYTES) return false;
  const long copied = bpf_probe_read_kernel_str(spelling->text + length, COMPONENT_BYTES, name);
  if (copied > 0) spelling->record.length = length + copied;
  return copied > 0;
}

struct walk {
  struct spelling* spelling;
  void* node;  // a cgroup or a dentry
  struct mount* mount;
};

static __always_inline struct cgroup* parent_cgroup(struct cgroup* cgroup) {
  struct cgroup_subsys_state* parent = BPF_CORE_READ(cgroup, self.parent);
  return parent ? BPF_CORE_READ(parent, cgroup) : 0;
}

static long cgroup_step(__u32 index, struct walk* walk) {
  struct cgroup* cgroup = walk->node;
  walk->node = parent_cgroup(cgroup);
  if (!walk->node) walk->spelling->record.flags &= ~NAME_CUT;
  return !walk->node || !add_component(walk->spelling, BPF_CORE_READ(cgroup, kn, name));
}

static __always_inline int hierarchy_of(struct cgroup* cgroup) {
  struct cgroup_root* root = READ_IF_THERE(cgroup, root);
  return READ_IF_THERE(root, hierarchy_id);
}

VERIFIED_ONCE __u64 name_cgroup_at(__u64 address) {
  struct cgroup* cgroup = (void*)address;
  if (!cgroup) return 0;
  const __u64 key = mix(mix(1, BPF_CORE_READ(cgroup, kn, id)), hierarchy_of(cgroup));
  struct spelling* spelling = begin_name(ANNOUNCE_CGROUP, key, 0);
  if (!spelling) return key;
  struct walk walk = {spelling, cgroup, 0};
  REPEAT(MOST_COMPONENTS, MOST_BASIC_COMPONENTS, cgroup_step, &walk);
  end_name(spelling, 0);
  return key;
}

// Returns the key under which user space has the cgroup's path, or 0. The pointer must be an untyped one.
static __always_inline __u64 name_cgroup(struct cgroup* cgroup) { return name_cgroup_at((__u64)cgroup); }

static __always_inline void* memory_controller(void* subsystems) {
  if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id)) return 0;
  return (void*)read_word((__u64*)subsystems + bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
}

static __always_inline struct cgroup* memory_cgroup_of(struct task_struct* task) {
  if (!HAS(css_set, subsys)) return 0;
  struct css_set* set = BPF_CORE_READ(task, cgroups);
  struct cgroup_subsys_state* memory = memory_controller(__builtin_preserve_access_index(&set->subsys));
  return memory ? BPF_CORE_READ(memory, cgroup) : 0;
}

static __always_inline bool is_internal(struct mount* mount) {
  return (long)READ_IF_THERE(mount, mnt_ns) == -22;  // MNT_NS_INTERNAL
}

static long path_step(__u32 index, struct walk* walk) {
  struct dentry* dentry = walk->node;
  struct mount* mount = walk->mount;
  if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
    walk->node = BPF_CORE_READ(mount, mnt_mountpoint);
    walk->mount = BPF_CORE_READ(mount, mnt_parent);
    if (walk->mount == mount) walk->spelling->record.flags &= ~NAME_CUT;
    return walk->mount == mount;
  }
  walk->node = BPF_CORE_READ(dentry, d_parent);
  return !add_component(walk->spelling, BPF_CORE_READ(dentry, d_name.name)) || walk->node == dentry;
}

// Since Linux 6.7, a mapping of an overlayfs file holds the layer's file, with the user's path beside it.
static __always_inline const struct path* user_path_of(struct file* file) {
  const struct path* own = __builtin_preserve_access_index(&file->f_path);
  struct backing_file* backing = (void*)file;
  if (!HAS(backing_file, user_path) || !HAS(dentry, d_sb) || !HAS(vfsmount, mnt_sb)) return own;
  if (!is_internal(CONTAINER_OF(BPF_CORE_READ(own, mnt), struct mount, mnt))) return own;
  const struct path* user = __builtin_preserve_access_index(&backing->user_path);
  struct super_block* super = BPF_CORE_READ(user, dentry, d_sb);
  return READ_IF_THERE(super, s_magic) == OVERLAYFS_MAGIC && BPF_CORE_READ(user, mnt, mnt_sb) == super ? user
                                                                                                       : own;
}

static __always_inline __u64 magic_of(struct inode* inode) {
  struct super_block* super = BPF_CORE_READ(inode, i_sb);
  return READ_IF_THERE(super, s_magic);
}

// What stat(2) reports. btrfs gives each subvolume a device of its own.
static __always_inline __u32 device_of(struct inode* inode) {
  struct super_block* super = BPF_CORE_READ(inode, i_sb);
  if (btrfs.device_in_root && READ_IF_THERE(super, s_magic) == BTRFS_MAGIC) {
    return (__u32)read_word((char*)read_word((char*)inode + btrfs.root_from_inode) + btrfs.device_in_root);
  }
  return BPF_CORE_READ(super, s_dev);
}

static __always_inline __u64 key_of_inode(struct inode* inode) {
  // Without btrfs's types, only the address tells its subvolumes' inodes of one number apart.
  const bool is_ambiguous = !btrfs.device_in_root && magic_of(inode) == BTRFS_MAGIC;
  const __u64 place = is_ambiguous ? (__u64)inode : device_of(inode);
  return mix(mix(mix(2, place), BPF_CORE_READ(inode, i_ino)), READ_IF_THERE(inode, i_generation));
}

static __always_inline bool is_anonymous(struct inode* inode) {
  return magic_of(inode) == ANON_INODE_FS_MAGIC;
}

// Files on anonymous inodes go by their kind, such as [eventfd], which only their name tells.
static __always_inline __u64 key_of_file(struct inode* inode, struct dentry* dentry) {
  if (!is_anonymous(inode)) return key_of_inode(inode);
  __u64 kind[3] = {};
  bpf_probe_read_kernel_str(kind, sizeof kind, BPF_CORE_READ(dentry, d_name.name));
  return mix(mix(mix(3, kind[0]), kind[1]), kind[2]);
}

static __always_inline bool can_walk_paths(void) {
  return HAS(file, f_path.mnt) && HAS(file, f_path.dentry) && HAS(mount, mnt.mnt_root) &&
         HAS(mount, mnt_parent) && HAS(mount, mnt_mountpoint) && HAS(dentry, d_parent) &&
         HAS(dentry, d_name.name) && HAS(dentry, d_inode) && HAS(inode, i_sb) && HAS(inode, i_ino) &&
         HAS(super_block, s_dev);
}

// Returns the key under which user space has the file's path.
static __noinline __u64 name_file(struct file* file) {
  if (!can_walk_paths()) return FILE_UNKNOWN;
  const struct path* path = user_path_of(file);
  struct mount* mount = CONTAINER_OF(BPF_CORE_READ(path, mnt), struct mount, mnt);
  struct dentry* dentry = BPF_CORE_READ(path, dentry);
  struct inode* inode = BPF_CORE_READ(dentry, d_inode);
  if (!inode) return FILE_UNKNOWN;
  const __u64 key = key_of_file(inode, dentry);
  struct dentry* parent = BPF_CORE_READ(dentry, d_parent);
  const bool deleted = parent != dentry && HAS(dentry, d_hash.pprev) && !BPF_CORE_READ(dentry, d_hash.pprev);
  const __u64 version =
      mix(mix(deleted, parent != dentry ? (__u64)parent : 0), READ_IF_THERE(dentry, d_name.hash_len));
  struct spelling* spelling = begin_name(ANNOUNCE_FILE, key, version);
  if (!spelling) return key;
  spelling->record.inode = BPF_CORE_READ(inode, i_ino);
  spelling->record.device = device_of(inode);
  const bool regular = (READ_IF_THERE(inode, i_mode) & 0170000) == 0100000;
  const bool shmem = regular && magic_of(READ_IF_THERE(file, f_inode)) == TMPFS_MAGIC;
  spelling->record.flags |= deleted * NAME_DELETED | shmem * NAME_SHMEM | is_internal(mount) * NAME_UNMOUNTED;
  struct walk walk = {spelling, dentry, mount};
  REPEAT(MOST_COMPONENTS, MOST_BASIC_COMPONENTS, path_step, &walk);
  end_name(spelling, version);
  return key;
}
