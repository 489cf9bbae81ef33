// The fields of the kernel's types that only these programs read.
#pragma once

#include "bpf/common/kernel_types.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

// clang-format off
struct task_struct___waits { void *stack; unsigned int flags; };
struct task_struct___throttled_alone { bool throttled; };
struct file___waits { void *private_data; };
struct in6_addr___waits { int unused; };
struct sock_common___waits { unsigned short skc_family; __u16 skc_dport; __u32 skc_daddr; unsigned char skc_state;
                             struct in6_addr___waits skc_v6_daddr; };
struct sock___waits { __u16 sk_protocol; };
struct mptcp_sock___waits { void *first; };
struct tcp_sock___waits { __u64 bytes_received; __u32 rcv_nxt, data_segs_in, data_segs_out; };
struct socket___waits { void *sk; };
struct bpf_iter__task_file___waits { struct bpf_iter_meta *meta; struct task_struct *task; __u32 fd; struct file *file; };
// clang-format on

#pragma clang attribute pop
