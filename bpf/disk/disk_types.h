// The block layer's types, in the manner of kernel_types.h.
#pragma once

#include "bpf/tasks/names.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

// clang-format off
struct kernfs_elem_dir { struct rb_root children; };
struct kernfs_node___disk { struct kernfs_elem_dir dir; };
struct kobject { struct kernfs_node___disk *sd; };
struct work_struct { void *func; };
struct throtl_data { struct work_struct dispatch_work; };
struct request_queue { struct throtl_data *td; };
struct gendisk { struct block_device *part0; struct request_queue *queue; int flags; };
struct block_device { __u32 bd_dev; struct gendisk *bd_disk; void *bd_holder; struct kobject *bd_holder_dir; };
struct device { __u32 devt; };
struct hd_struct { struct device __dev; __u64 start_sect; __u64 nr_sects; struct kobject *holder_dir; };
struct disk_part_tbl { int len; struct hd_struct *part[1]; };
struct gendisk___early { struct hd_struct part0; struct disk_part_tbl *part_tbl; };
struct bio___early { struct gendisk *bi_disk; };
struct request___early { struct gendisk *rq_disk; };
struct bdev_inode { struct block_device bdev; struct inode vfs_inode; };
struct blkcg { struct cgroup_subsys_state css; };
struct blkcg_gq { struct blkcg *blkcg; struct blkcg_gq *parent; void *pd[6]; };
struct throtl_grp { struct throtl_data *td; __u64 bps[2]; unsigned int iops[2]; };
enum rq_qos_id { RQ_QOS_COST };
struct rq_qos { enum rq_qos_id id; };
struct ioc { struct rq_qos rqos; };
struct iocg_stat { __u64 wait_us; };
struct ioc_gq { struct ioc *ioc; __u32 hweight_active; struct iocg_stat stat; };
struct ioc_gq___early { struct iocg_stat local_stat; };
struct page___head { unsigned long compound_head; };
struct page___info { unsigned long compound_info; };
struct bio_vec { struct page *bv_page; };
struct bvec_iter { __u64 bi_sector; unsigned int bi_size; };
struct bio { struct bio *bi_next; struct block_device *bi_bdev; __u32 bi_opf; __u8 bi_status; struct bvec_iter bi_iter;
             void *bi_private; struct blkcg_gq *bi_blkg; struct bio_vec *bi_io_vec; __u64 bi_iocost_cost; };
struct request { struct request_queue *q; __u32 cmd_flags; unsigned int __data_len; struct bio *bio; __u64 start_time_ns; };
struct kiocb { struct file *ki_filp; };
struct iomap_dio { struct kiocb *iocb; struct { struct task_struct *waiter; } submit; };
struct kthread { void *data; };
struct worker { struct work_struct *current_work; char desc[24]; };
struct task_io_accounting___disk { __u64 write_bytes; };
struct task_struct___disk { void *bio_list; struct kthread *worker_private; struct kthread *set_child_tid;
                            struct task_io_accounting___disk ioac; };

struct hlist_node { void *next; };
struct hlist_head { struct hlist_node *first; };
struct inode___disk { struct hlist_head i_dentry; __u32 i_rdev; };
struct address_space___disk { unsigned long nrpages; };
struct file___disk { unsigned int f_mode; };
struct bpf_iter__task_file___disk { struct bpf_iter_meta *meta; struct task_struct *task; struct file *file; };
struct dentry___union { union { struct hlist_node d_alias; } d_u; };
struct dentry___plain { struct hlist_node d_alias; };
struct super_block___disk { struct block_device *s_bdev; struct list_head s_mounts; };
struct super_block___chain { struct mount *s_mounts; };
struct mount___list { struct list_head mnt_instance; };
struct mount___chain { struct mount *mnt_next_for_sb; };
// clang-format on

#pragma clang attribute pop

// Until Linux 5.11, the tracepoints of a bio began with its queue, and that of a merge with its request too.
const volatile bool bio_follows_queue = false;
#define BIO_ARGUMENT(context, index)          \
  ({                                          \
    __u64 bio;                                \
    if (bio_follows_queue) {                  \
      bio = (context)[index];                 \
      barrier_var(bio);                       \
    } else {                                  \
      bio = (context)[0];                     \
      asm volatile("" : "+r"(bio)::"memory"); \
    }                                         \
    (struct bio*)bio;                         \
  })

// Until Linux 5.12, a bio named its disk, and a partition was no block_device.
static __always_inline struct gendisk* disk_of(struct bio* bio) {
  struct bio___early* early = (void*)bio;
  return bpf_core_field_exists(early->bi_disk) ? READ(early, bi_disk) : READ(bio, bi_bdev, bd_disk);
}

static __always_inline __u32 number_of_disk(struct gendisk* disk) {
  struct gendisk___early* early = (void*)disk;
  if (bpf_core_type_exists(struct hd_struct)) return READ(early, part0.__dev.devt);
  return READ(disk, part0, bd_dev);
}

static __always_inline bool knows_workers(void) {
  return HAS(kthread, data) &&
         (HAS(task_struct___disk, worker_private) || HAS(task_struct___disk, set_child_tid));
}

static __always_inline bool knows_request_cgroups(void) {
  return HAS(bio, bi_blkg) && HAS(blkcg_gq, blkcg) && HAS(blkcg, css);
}

static __always_inline bool knows_request_files(void) {
  return can_walk_paths() && HAS(bio, bi_io_vec) && HAS(bio_vec, bv_page) && HAS(page, mapping) &&
         (HAS(page___head, compound_head) || HAS(page___info, compound_info)) && HAS(address_space, host) &&
         HAS(super_block, s_magic) && HAS(super_block___disk, s_bdev) && HAS(bdev_inode, vfs_inode) &&
         HAS(bdev_inode, bdev.bd_holder) && HAS(file, f_inode) && HAS(file, f_mapping) &&
         HAS(file___disk, f_mode) && HAS(inode, i_mode) && HAS(inode___disk, i_rdev) &&
         HAS(inode___disk, i_dentry.first) && HAS(address_space___disk, nrpages) &&
         (HAS(dentry___union, d_u.d_alias) || HAS(dentry___plain, d_alias)) &&
         (HAS(mount___list, mnt_instance)
              ? HAS(super_block___disk, s_mounts.next)
              : HAS(super_block___chain, s_mounts) && HAS(mount___chain, mnt_next_for_sb));
}

// Of a thread that serves a workqueue. It had no field of its own before Linux 5.17.
static __always_inline struct worker* worker_of(struct task_struct* task) {
  struct task_struct___disk* thread = (void*)task;
  return bpf_core_field_exists(thread->worker_private) ? BPF_CORE_READ(thread, worker_private, data)
                                                       : BPF_CORE_READ(thread, set_child_tid, data);
}

// The bytes that a task has ever dirtied or written, or 0 where the kernel does not count them.
static __always_inline __u64 written_by(struct task_struct* task) {
  struct task_struct___disk* thread = (void*)task;
  return bpf_core_field_exists(thread->ioac.write_bytes) ? READ(thread, ioac.write_bytes) : 0;
}

static __always_inline bool has_holders(struct kobject* folder) {
  return READ(folder, sd, dir.children.rb_node) != 0;
}

struct holder_search {
  struct disk_part_tbl* table;
  __u64 sector;
  __u64 found;
};

static long holder_step(__u32 index, struct holder_search* search) {
  struct disk_part_tbl* table = search->table;
  if (index >= BPF_CORE_READ(table, len)) return 1;
  struct hd_struct* part = (void*)read_word((__u64*)__builtin_preserve_access_index(&table->part) + index);
  search->found = search->sector - BPF_CORE_READ(part, start_sect) < BPF_CORE_READ(part, nr_sects) &&
                  BPF_CORE_READ(part, holder_dir, sd, dir.children.rb_node);
  return search->found;
}

// Whether device-mapper, md or bcache is built on the bio's device: its `holders` folder in sysfs is not
// empty.
static __noinline bool is_held(struct bio* bio) {
  enum { MOST_PARTITIONS = 16 };
  if (!bpf_core_type_exists(struct hd_struct)) return has_holders(READ(bio, bi_bdev, bd_holder_dir));
  struct holder_search search = {BPF_CORE_READ((struct gendisk___early*)disk_of(bio), part_tbl),
                                 BPF_CORE_READ(bio, bi_iter.bi_sector)};
  for (__u32 index = 0; index < MOST_PARTITIONS && !holder_step(index, &search); ++index) {
  }
  return search.found;
}
