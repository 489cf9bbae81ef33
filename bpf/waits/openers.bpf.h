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

bool wants_tcp;

static __always_inline void report_if_wanted(struct seq_file* output, struct opener_record* record,
                                             __u64 key) {
  record->wanted = key;
  if (bpf_map_lookup_elem(&wanted_files, &record->wanted)) bpf_seq_write(output, record, sizeof *record);
}

// The value under a key starts at 1, and counts what has been reported.
static __always_inline void report_sample(struct seq_file* output, struct opener_record* record, __u64 key) {
  record->wanted = key;
  __u8* count = bpf_map_lookup_elem(&wanted_files, &record->wanted);
  if (!count || *count > MOST_SAMPLED_CONNECTIONS) return;
  ++*count;
  bpf_seq_write(output, record, sizeof *record);
}

static __always_inline __u32 end_of_remote_address(struct sock_common___waits* sock, bool is_six) {
  __u32 words[4] = {0};
  if (!is_six) return BPF_CORE_READ(sock, skc_daddr);
  if (bpf_core_field_exists(sock->skc_v6_daddr)) bpf_core_read(words, sizeof words, &sock->skc_v6_daddr);
  return words[3];
}

static __always_inline void report_tcp(struct seq_file* output, struct opener_record* record, void* any) {
  enum { INET = 2, INET6 = 10, TCP = 6, MPTCP = 262, LISTEN = 10 };
  const __u16 family = BPF_CORE_READ((struct sock_common___waits*)any, skc_family);
  if (family != INET && family != INET6) return;
  const __u16 protocol = BPF_CORE_READ((struct sock___waits*)any, sk_protocol);
  struct mptcp_sock___waits* multipath = any;
  if (protocol == MPTCP && bpf_core_field_exists(multipath->first)) {
    any = BPF_CORE_READ(multipath, first);
  } else if (protocol != TCP) {
    return;
  }
  struct sock_common___waits* sock = any;
  struct tcp_sock___waits* tcp = any;
  if (BPF_CORE_READ(sock, skc_state) == LISTEN) {
    report_if_wanted(output, record, LISTENERS_KEY);
    return;
  }
  if (!HAS(tcp_sock___waits, rcv_nxt) || !HAS(tcp_sock___waits, bytes_received)) return;
  const __u32 first = BPF_CORE_READ(tcp, rcv_nxt) - BPF_CORE_READ(tcp, bytes_received);
  report_if_wanted(output, record, SEQUENCE_KEY(first));
  report_if_wanted(output, record, SEQUENCE_KEY(first - 1));
  if (!bpf_core_field_exists(tcp->data_segs_in) || !bpf_core_field_exists(tcp->data_segs_out)) return;
  if (BPF_CORE_READ(tcp, data_segs_in) >= MANY_EXCHANGES &&
      BPF_CORE_READ(tcp, data_segs_out) >= MANY_EXCHANGES)
    report_sample(output, record,
                  ENDPOINT_KEY(end_of_remote_address(sock, family == INET6), BPF_CORE_READ(sock, skc_dport)));
}

SEC("iter/task_file")
int openers(struct bpf_iter__task_file___waits* context) {
  enum { TYPE_BITS = 0170000, SOCKET = 0140000 };
  struct task_struct* task = context->task;
  struct file* file = context->file;
  if (!task || !file) return 0;
  struct seq_file* output = context->meta->seq;
  struct inode* inode = file->f_inode;
  struct opener_record record = {0, (__u64)task, (__u64)file, (__u64)inode, context->fd, task->tgid};
  struct socket___waits* data = BPF_CORE_READ((struct file___waits*)file, private_data);
  report_if_wanted(output, &record, (__u64)file);
  report_if_wanted(output, &record, (__u64)data);
  if (wants_tcp && (inode->i_mode & TYPE_BITS) == SOCKET)
    report_tcp(output, &record, BPF_CORE_READ(data, sk));
  return 0;
}
