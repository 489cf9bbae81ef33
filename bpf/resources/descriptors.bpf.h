// Lists every open descriptor, with the memory or the blocks that it holds.
#pragma once

#include "bpf/resources/resources.h"
#include "bpf/resources/types.h"
#include "bpf/tasks/names.bpf.h"

static __always_inline bool knows_open_files(void) {
  return HAS(file, f_inode) && HAS(file___open, f_mode) && HAS(file, f_path.dentry) &&
         HAS(dentry, d_name.name) && HAS(inode, i_mode) && HAS(inode, i_nlink) && HAS(inode, i_sb) &&
         HAS(inode, i_mapping) && HAS(inode___size, i_blocks) && HAS(address_space___size, nrpages) &&
         HAS(super_block, s_dev) && HAS(super_block, s_magic) && HAS(pipe_inode_info, head) &&
         HAS(pipe_inode_info, tail) && HAS(sock, sk_wmem_alloc.refs.counter) && HAS(sock, sk_wmem_queued) &&
         HAS(sock, sk_backlog.rmem_alloc.counter);
}

static __always_inline void describe_socket(struct socket* socket, struct descriptor_record* record) {
  enum { INET = 2, INET6 = 10, CLOSE_WAIT = 8 };
  struct sock* sock = BPF_CORE_READ(socket, sk);
  const __u16 family = BPF_CORE_READ(sock, __sk_common.skc_family);
  const bool internet = family == INET || family == INET6;
  record->kind = internet ? DESCRIPTOR_INTERNET_SOCKET : DESCRIPTOR_OTHER_SOCKET;
  if (internet) {
    const __u32 range = port_range_of(BPF_CORE_READ(sock, __sk_common.skc_net.net));
    const __u32 port = BPF_CORE_READ(sock, __sk_common.skc_num);
    if (port >= (__u16)range && port <= range >> 16) record->flags |= DESCRIPTOR_LOCAL_PORT;
    if (BPF_CORE_READ(sock, __sk_common.skc_state) == CLOSE_WAIT) record->flags |= DESCRIPTOR_PEER_CLOSED;
  }
  // TCP counts what it has yet to send in the first. A Unix socket counts it in the second, which starts
  // at 1.
  const int queued = BPF_CORE_READ(sock, sk_wmem_queued);
  const int sent = BPF_CORE_READ(sock, sk_wmem_alloc.refs.counter) - 1;
  const __s64 bytes =
      (__s64)(queued > sent ? queued : sent) + BPF_CORE_READ(sock, sk_backlog.rmem_alloc.counter);
  record->bytes = bytes > 0 ? bytes : 0;
}

static __always_inline void describe_file(struct inode* inode, struct descriptor_record* record) {
  enum { SECTOR_BYTES = 512 };
  record->kind = DESCRIPTOR_FILE;
  record->device = READ(inode, i_sb, s_dev);
  record->bytes = READ((struct inode___size*)inode, i_blocks) * SECTOR_BYTES;
  struct address_space___size* pages = (void*)READ(inode, i_mapping);
  record->cached_bytes = READ(pages, nrpages) << page_shift;
  record->flags |= (READ(inode, i_nlink) == 0) * DESCRIPTOR_DELETED |
                   (READ(inode, i_sb, s_magic) == TMPFS_MAGIC) * DESCRIPTOR_IN_MEMORY;
}

// Only their names tell these apart.
static __always_inline __u32 anonymous_kind(struct file* file) {
  char name[8] = {};
  bpf_probe_read_kernel_str(name, sizeof name, BPF_CORE_READ(file, f_path.dentry, d_name.name));
  if (name[0] == 'i' && name[1] == 'n') return DESCRIPTOR_INOTIFY;
  if (name[1] == 'e' && name[2] == 'v') return name[6] == 'p' ? DESCRIPTOR_EPOLL : DESCRIPTOR_EVENT;
  return name[1] == 't' && name[2] == 'i' ? DESCRIPTOR_TIMER : DESCRIPTOR_OTHER;
}

SEC("iter/task_file")
int descriptors(struct bpf_iter__task_file* context) {
  enum { MODE_WRITE = 2, MODE_PATH_ONLY = 0x4000 };
  struct task_struct* task = context->task;
  struct file* file = context->file;
  if (!knows_open_files() || !task || !file) return 0;
  struct file___open* open = (void*)file;
  struct inode* inode = file->f_inode;
  const __u32 type = open->f_mode & MODE_PATH_ONLY ? 0 : inode->i_mode & FILE_TYPE_BITS;
  struct descriptor_record record = {.process = key_of(READ(task, group_leader)),
                                     .inode = (__u64)inode,
                                     .number = context->fd,
                                     .kind = DESCRIPTOR_OTHER,
                                     .flags = open->f_mode & MODE_WRITE ? DESCRIPTOR_WRITES : 0};
  if (type == TYPE_SOCKET) {
    describe_socket(BPF_CORE_READ(open, private_data), &record);
  } else if (type == TYPE_PIPE) {
    struct pipe_inode_info* pipe = BPF_CORE_READ(open, private_data);
    record.kind = DESCRIPTOR_PIPE;
    record.bytes = (__u64)(BPF_CORE_READ(pipe, head) - BPF_CORE_READ(pipe, tail)) << page_shift;
  } else if (READ(inode, i_sb, s_magic) == ANON_INODE_FS_MAGIC) {
    record.kind = anonymous_kind(file);
  } else if (type == TYPE_REGULAR) {
    describe_file(inode, &record);
  } else if (type == TYPE_DIRECTORY) {
    record.kind = DESCRIPTOR_DIRECTORY;
  } else if (type == TYPE_CHARACTER_DEVICE || type == TYPE_BLOCK_DEVICE) {
    record.kind = DESCRIPTOR_DEVICE;
  }
  bpf_seq_write(context->meta->seq, &record, sizeof record);
  return 0;
}
