// Finds the processes that have certain files open.
#pragma once

#include "bpf/waits/stuck.h"
#include "bpf/waits/types.h"

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, MOST_WANTED_FILES);
  __type(key, __u64);
  __type(value, __u8);
} wanted_files SEC(".maps");

bool wants_ports;

static __always_inline void report_if_wanted(struct seq_file* output, struct opener_record* record,
                                             __u64 key) {
  record->wanted = key;
  if (bpf_map_lookup_elem(&wanted_files, &record->wanted)) bpf_seq_write(output, record, sizeof *record);
}

SEC("iter/task_file")
int openers(struct bpf_iter__task_file___waits* context) {
  enum { TYPE_BITS = 0170000, SOCKET = 0140000, INET = 2, INET6 = 10 };
  struct task_struct* task = context->task;
  struct file* file = context->file;
  if (!task || !file) return 0;
  struct seq_file* output = context->meta->seq;
  struct inode* inode = file->f_inode;
  struct opener_record record = {0, (__u64)task, (__u64)file, (__u64)inode, context->fd, task->tgid};
  struct socket___waits* data = BPF_CORE_READ((struct file___waits*)file, private_data);
  report_if_wanted(output, &record, (__u64)file);
  report_if_wanted(output, &record, (__u64)data);
  if (!wants_ports || (inode->i_mode & TYPE_BITS) != SOCKET) return 0;
  struct sock_common___waits* sock = BPF_CORE_READ(data, sk);
  const __u16 family = BPF_CORE_READ(sock, skc_family);
  if (family == INET || family == INET6)
    report_if_wanted(output, &record,
                     PORTS_KEY(BPF_CORE_READ(sock, skc_num), BPF_CORE_READ(sock, skc_dport)));
  return 0;
}
