// The block layer's types, in the manner of kernel_types.h.
#pragma once

#include "bpf/kernel_types.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

// clang-format off
struct rb_root { void *rb_node; };
struct kernfs_elem_dir { struct rb_root children; };
struct kernfs_node___disk { struct kernfs_elem_dir dir; };
struct kobject { struct kernfs_node___disk *sd; };
struct work_struct { void *func; };
struct throtl_data { struct work_struct dispatch_work; };
struct request_queue { void *mq_ops; struct throtl_data *td; struct gendisk *disk; };
struct gendisk { struct block_device *part0; struct request_queue *queue; int flags; };
struct block_device { __u32 bd_dev; struct gendisk *bd_disk; void *bd_holder; struct kobject *bd_holder_dir; };
struct blkcg { struct cgroup_subsys_state css; };
struct blkcg_gq { struct blkcg *blkcg; struct blkcg_gq *parent; void *pd[6]; };
struct throtl_grp { struct throtl_data *td; __u64 bps[2]; unsigned int iops[2]; };
struct bio_vec { struct page *bv_page; };
struct bvec_iter { unsigned int bi_size; };
struct bio { struct bio *bi_next; struct block_device *bi_bdev; __u32 bi_opf; __u8 bi_status; struct bvec_iter bi_iter;
             void *bi_private; struct blkcg_gq *bi_blkg; struct bio_vec *bi_io_vec; };
struct request { struct request_queue *q; __u32 cmd_flags; unsigned int __data_len; struct bio *bio; __u64 start_time_ns; };
struct kiocb { struct file *ki_filp; };
struct iomap_dio { struct kiocb *iocb; struct { struct task_struct *waiter; } submit; };
struct kthread { void *data; };
struct worker { struct work_struct *current_work; };
struct task_struct___disk { void *bio_list; struct kthread *worker_private; };

struct hlist_node { void *next; };
struct hlist_head { struct hlist_node *first; };
struct inode___disk { struct hlist_head i_dentry; __u32 i_rdev; };
struct dentry___union { union { struct hlist_node d_alias; } d_u; };
struct dentry___plain { struct hlist_node d_alias; };
struct super_block___disk { struct block_device *s_bdev; struct list_head s_mounts; };
struct super_block___chain { struct mount *s_mounts; };
struct mount___list { struct list_head mnt_instance; };
struct mount___chain { struct mount *mnt_next_for_sb; };
// clang-format on

#pragma clang attribute pop
