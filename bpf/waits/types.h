// The fields of the kernel's types that only these programs read.
#pragma once

#include "bpf/common/kernel_types.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

// clang-format off
struct task_struct___waits { void *stack; unsigned int flags; };
struct task_struct___throttled_alone { bool throttled; };
struct file___waits { void *private_data; };
struct sock_common___waits { unsigned short skc_family; __u16 skc_dport; __u16 skc_num; };
struct socket___waits { void *sk; };
struct bpf_iter__task_file___waits { struct bpf_iter_meta *meta; struct task_struct *task; __u32 fd; struct file *file; };
// clang-format on

#pragma clang attribute pop
