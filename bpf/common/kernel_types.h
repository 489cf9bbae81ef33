// The kernel's types, cut down to the fields that the programs read. libbpf finds the real offsets at
// load time. A name that ends in ___something is one shape of a type that has changed.
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

// A typedef, not stdbool.h's macro, so that the generated skeletons are valid C++.
typedef _Bool bool;
enum { false, true };

// The kernel lends the helpers for tracing only to programs with a GPL-compatible licence.
char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define CONTAINER_OF(pointer, type, field) \
  ((type*)((char*)(pointer)-__builtin_preserve_field_info(((type*)0)->field, BPF_FIELD_BYTE_OFFSET)))

// The compiler would join the reads of two branches into one, by an offset that this kernel may lack.
#define KEEP_IN_BRANCH(value)                         \
  ({                                                  \
    __u64 kept = (__u64)(value);                      \
    asm volatile("" : "+r"(kept) : "i"(__COUNTER__)); \
    kept;                                             \
  })

// A field that only refines an answer, or else `fallback`, so that a kernel without it still loads the
// program.
#define FIELD_OR(pointer, field, fallback) \
  (bpf_core_field_exists((pointer)->field) ? KEEP_IN_BRANCH((pointer)->field) : (fallback))

// The same through a pointer whose type the verifier does not know, with 0 for the fallback.
#define READ_IF_THERE(pointer, field) \
  (bpf_core_field_exists(((typeof(pointer))0)->field) ? BPF_CORE_READ(pointer, field) : 0)
// And for a flag that is a bit field.
#define HAS_FLAG(pointer, field) \
  (bpf_core_field_exists((pointer)->field) && BPF_CORE_READ_BITFIELD(pointer, field))
// For what needs several fields. The verifier passes over the code behind one that is missing.
#define HAS(structure, field) bpf_core_field_exists(((struct structure*)0)->field)

enum task_state_bit {
  TASK_INTERRUPTIBLE = 0x1,
  TASK_UNINTERRUPTIBLE = 0x2,
  TASK_STOPPED_OR_TRACED = 0xc,
  TASK_PARKED = 0x40,
  TASK_DEAD = 0x80,
  TASK_WAKEKILL = 0x100,
  TASK_WAKING = 0x200,
  TASK_NOLOAD = 0x400,
  TASK_NEW = 0x800,
  TASK_RTLOCK_WAIT = 0x1000,
  TASK_FROZEN = 0x8000,
};

// Of task_struct's `flags`.
enum process_flag {
  PROCESS_EXITING = 0x4,
  PROCESS_IO_WORKER = 0x10,
  PROCESS_WORKQUEUE = 0x20,
  PROCESS_KILLED = 0x400,
  PROCESS_RECLAIMING = 0x800,
  PROCESS_NO_IO = 0x80000,
  PROCESS_LOCAL_THROTTLE = 0x100000,
  PROCESS_KERNEL_THREAD = 0x200000,
};

enum cgroup_subsys_id { memory_cgrp_id };

// clang-format off
typedef struct { int counter; } atomic_t;
typedef struct { __s64 counter; } atomic64_t;
typedef struct raw_spinlock { int raw_lock; } raw_spinlock_t;
typedef struct spinlock { int rlock; } spinlock_t;
// clang-format on

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

// clang-format off
struct mutex { atomic64_t owner; };
struct rw_semaphore { atomic64_t owner; };
struct rt_mutex_base { struct task_struct *owner; };
struct rwbase_rt { struct rt_mutex_base rtmutex; };
struct rw_semaphore___realtime { struct rwbase_rt rwbase; };

struct kernfs_node { const char *name; __u64 id; };
struct cgroup_root { int hierarchy_id; };
struct cgroup_subsys_state { struct cgroup *cgroup; struct cgroup_subsys_state *parent; };
struct cgroup { struct cgroup_subsys_state self; int level; struct kernfs_node *kn; struct cgroup_root *root;
                struct cgroup_subsys_state *subsys[1]; };
struct css_set { struct cgroup_subsys_state *subsys[1]; struct cgroup *dfl_cgrp; };
struct mem_cgroup { struct cgroup_subsys_state css; };
struct obj_cgroup { struct mem_cgroup *memcg; };

struct xarray { void *xa_head; };
struct xa_node { unsigned char shift; void *slots[64]; };
struct address_space { struct inode *host; struct xarray i_pages; struct rw_semaphore invalidate_lock;
                       struct rw_semaphore i_mmap_rwsem; };
struct page { struct address_space *mapping; unsigned long memcg_data; };
struct page___early { struct mem_cgroup *mem_cgroup; };
struct super_block { __u32 s_dev; unsigned long s_magic; };
struct inode { unsigned short i_mode; struct super_block *i_sb; struct address_space *i_mapping; unsigned long i_ino;
               unsigned int i_nlink; struct rw_semaphore i_rwsem; struct address_space i_data; __u32 i_generation; };
struct qstr { __u64 hash_len; const unsigned char *name; };
struct hlist_bl_node { void *pprev; };
struct dentry { struct hlist_bl_node d_hash; struct dentry *d_parent; struct qstr d_name; struct inode *d_inode;
                struct super_block *d_sb; };
struct vfsmount { struct dentry *mnt_root; struct super_block *mnt_sb; };
struct mount { struct mount *mnt_parent; struct dentry *mnt_mountpoint; struct vfsmount mnt; void *mnt_ns; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct file { struct path f_path; struct inode *f_inode; struct address_space *f_mapping; struct mutex f_pos_lock; };
struct backing_file { struct path user_path; };
struct fdtable { unsigned int max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };

struct maple_tree { void *ma_root; };
struct maple_range_64 { unsigned long pivot[15]; void *slot[16]; };
struct maple_arange_64 { unsigned long pivot[9]; void *slot[10]; };
struct vm_area_struct { unsigned long vm_start; unsigned long vm_end; struct mm_struct *vm_mm; unsigned long vm_flags;
                        void *anon_vma; unsigned long vm_pgoff; struct file *vm_file; };
struct rb_node { struct rb_node *rb_right; struct rb_node *rb_left; };
struct rb_root { struct rb_node *rb_node; };
struct vm_area_struct___early { struct rb_node vm_rb; };
struct mm_struct___early { struct rb_root mm_rb; };
struct list_head { struct list_head *next; };
struct percpu_counter { __s64 count; };
struct mm_struct { struct maple_tree mm_mt; struct rw_semaphore mmap_lock; unsigned long hiwater_rss;
                   struct percpu_counter rss_stat[4]; struct task_struct *owner; struct list_head mmlist; };
struct mm_rss_stat___atomic { atomic64_t count[4]; };
struct mm_struct___atomic { struct mm_rss_stat___atomic rss_stat; };
struct pglist_data;
struct zone { struct pglist_data *zone_pgdat; spinlock_t lock; };
struct pglist_data { struct zone node_zones[1]; int nr_zones; };

struct cfs_rq { struct rq *rq; int throttle_count; __u64 throttled_clock_pelt; __u64 throttled_clock_pelt_time;
                __u64 throttled_clock_self; __u64 throttled_clock_self_time; };
struct cfs_rq___early { __u64 throttled_clock_task; __u64 throttled_clock_task_time; };
struct rq { raw_spinlock_t __lock; struct cfs_rq cfs; __u64 clock; __u64 clock_task; __u64 clock_pelt;
            unsigned long lost_idle_time; int cpu; __u64 prev_steal_time; __u64 prev_steal_time_rq; };
struct sched_entity { __u64 exec_start, sum_exec_runtime; struct cfs_rq *cfs_rq; };

struct upid { int nr; void *ns; };
struct pid { unsigned int level; struct upid numbers[1]; };
struct signal_struct { atomic_t live; int nr_threads; unsigned long maxrss; };
struct sighand_struct { spinlock_t siglock; };
struct task_io_accounting { __u64 read_bytes, rchar, wchar, syscr, syscw; };
struct sched_info { __u64 run_delay, last_queued; };
struct thread_info { unsigned long flags; __u32 status; __u32 cpu; };
struct task_struct {
  struct thread_info thread_info; unsigned int __state; int exit_state; unsigned int on_cpu; struct sched_entity se;
  struct mm_struct *mm; unsigned int in_iowait : 1; unsigned int in_memstall : 1; unsigned int frozen : 1;
  int pid; int tgid; struct task_struct *group_leader; struct pid *thread_pid; unsigned long nvcsw, nivcsw;
  __u64 start_time; unsigned long min_flt; unsigned long maj_flt; char comm[16]; struct files_struct *files;
  struct signal_struct *signal; struct sighand_struct *sighand; struct task_io_accounting ioac;
  struct css_set *cgroups; int pagefault_disabled; unsigned int flags; __u64 utime, stime; void *reclaim_state;
  void *stack; struct sched_info sched_info;
};
struct task_struct___early { long state; unsigned int cpu; };

struct pt_regs___x86 { unsigned long di, si, dx, bx, cx, orig_ax, ip; };
struct pt_regs___aarch64 { __u64 regs[31]; __u64 pc; int syscallno; };
struct pt_regs___any { int unused; };
struct bpf_perf_event_data { __u64 addr; };
struct bpf_iter_meta { struct seq_file *seq; };
struct bpf_iter__task { struct bpf_iter_meta *meta; struct task_struct *task; };
// clang-format on

#pragma clang attribute pop

static __always_inline __u64 mix(__u64 hash, __u64 value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
  return hash ^ (hash >> 29);
}

static __always_inline __u64 read_word(const void* address) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof word, address);
  return word;
}

// Without branches, which would multiply the paths that the verifier has to walk.
static __always_inline __u32 log2_floor(__u64 value) {
  __u32 result = 0;
#pragma unroll
  for (__u32 step = 5; step != 1; --step) {
    __u64 high = value >> (1U << step);
    barrier_var(high);
    const __u32 shift = (__u32)(-high >> 63) << step;
    value >>= shift;
    result |= shift;
  }
  // Two bits for each value below 16.
  return result | (0xffffaa50U >> 2 * value & 3);
}

static __always_inline bool is_blocked_state(unsigned int state) {
  return (state & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT)) != 0 &&
         (state & (TASK_NOLOAD | TASK_FROZEN)) == 0;
}
