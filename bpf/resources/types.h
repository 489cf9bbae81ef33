// The fields of the kernel's types that only these programs read.
#pragma once

#include "bpf/common/kernel_types.h"

enum cgroup_subsys_id___pids { pids_cgrp_id___pids };
enum ucount_type { UCOUNT_INOTIFY_INSTANCES, UCOUNT_INOTIFY_WATCHES };

typedef struct {
  __u32 val;
} kuid_t;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

// clang-format off
struct rlimit { unsigned long rlim_cur; };
struct signal_struct___limits { struct rlimit rlim[16]; int group_exit_code; };
struct ucounts { atomic64_t ucount[1]; };
struct cred { kuid_t uid; struct ucounts *ucounts; };
struct local_ports { __u32 range; };
struct local_ports___early { int range[2]; };
struct netns_ipv4 { struct local_ports ip_local_ports; };
struct net { struct netns_ipv4 ipv4; };
struct nsproxy { void *mnt_ns; void *net_ns; };
struct sched_entity___run { __u64 sum_exec_runtime; };
struct task_struct___resources { struct task_struct *real_parent; struct cred *real_cred; struct nsproxy *nsproxy;
                                 struct signal_struct___limits *signal; struct sched_entity___run se; int exit_code; };
struct mm_struct___sizes { int map_count; atomic64_t pgtables_bytes; atomic64_t hugetlb_usage; };
struct fdtable___open { unsigned int max_fds; unsigned long *open_fds; };

struct pids_cgroup { atomic64_t counter; atomic64_t limit; atomic64_t events_local[2]; };
struct pids_cgroup___early { atomic64_t events_limit; };
struct page_counter { atomic64_t usage; unsigned long max; };
struct mem_cgroup___limit { struct page_counter memory; };

struct file___open { unsigned int f_mode; void *private_data; };
struct inode___size { __u64 i_blocks; };
struct address_space___size { unsigned long nrpages; };
struct pipe_inode_info { unsigned int head; unsigned int tail; };
struct sock_common { unsigned short skc_family; unsigned char skc_state; __u16 skc_num;
                     struct { struct net *net; } skc_net; };
struct sock { struct sock_common __sk_common; struct { atomic_t rmem_alloc; } sk_backlog; int sk_wmem_queued;
              struct refcount_struct { atomic_t refs; } sk_wmem_alloc; };
struct socket { struct sock *sk; };
struct bpf_iter__task_file { struct bpf_iter_meta *meta; struct task_struct *task; __u32 fd; struct file *file; };
struct pt_regs___first { __u64 orig_x0; };
// clang-format on

#pragma clang attribute pop

enum file_type {
  FILE_TYPE_BITS = 0170000,
  TYPE_PIPE = 0010000,
  TYPE_CHARACTER_DEVICE = 0020000,
  TYPE_DIRECTORY = 0040000,
  TYPE_BLOCK_DEVICE = 0060000,
  TYPE_REGULAR = 0100000,
  TYPE_SOCKET = 0140000,
};

#define FIELD_ADDRESS(field) __builtin_preserve_access_index(&(field))

// Linux 6.8 packed the two ends into one word.
static __always_inline __u32 port_range_of(struct net* net) {
  if (!bpf_core_field_exists(net->ipv4.ip_local_ports)) return 0;
  struct local_ports* ports = FIELD_ADDRESS(net->ipv4.ip_local_ports);
  struct local_ports___early* early = (void*)ports;
  if (!bpf_core_field_exists(early->range)) return READ_IF_THERE(ports, range);
  const __u64 both = read_word(FIELD_ADDRESS(early->range));
  return (__u16)both | both >> 32 << 16;
}
