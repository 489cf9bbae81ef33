// Follows who dirties files, since their pages are written later and by other tasks.
#pragma once

#include "bpf/disk/disk_spans.bpf.h"
#include "bpf/disk/disk_types.h"
#include "bpf/tasks/names.bpf.h"

struct dirtier {
  __u64 key;
  __u32 process;
  __u32 owner_type;
  __u64 noted_bytes;  // what the task had written when `dirtied` was last told
};

// The last task to dirty each file, by the address of its address_space.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1);
  __type(key, __u64);
  __type(value, struct dirtier);
} dirtiers SEC(".maps");

// The bytes that each thread has written, under the device whose files it dirties.
struct span_map dirtied SEC(".maps");

// Threads that have begun to dirty files. Their pages may be written long after they have exited.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 256 << 10);
} new_writers SEC(".maps");

// By the kernel thread's key.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 256);
  __type(key, __u64);
  __type(value, struct relayed_work);
} relays SEC(".maps");

static __always_inline void note_relay(__u64 thread, __u32 device, __u64 loop, __u32 bytes) {
  const struct relayed_work first = {bytes, loop, device};
  struct relayed_work* known = bpf_map_lookup_elem(&relays, &thread);
  if (known && known->device == device && known->loop == loop) {
    known->bytes += bytes;
  } else {
    bpf_map_update_elem(&relays, &thread, &first, BPF_ANY);
  }
}

static __always_inline bool is_loop_worker(__u32 flags) {
  const __u32 marks = PROCESS_KERNEL_THREAD | PROCESS_LOCAL_THROTTLE | PROCESS_NO_IO;
  return (flags & marks) == marks;
}

// The digits of "loop7". That is the name of the workqueue or, before Linux 5.14, of the thread.
static __always_inline __u64 loop_served_by(struct task_struct* task, __u32 flags) {
  enum { LETTERS = sizeof "loop" - 1 };
  __u64 digits = 0;
  if (!(flags & PROCESS_WORKQUEUE)) {
    bpf_probe_read_kernel_str(&digits, sizeof digits, task->comm + LETTERS);
  } else if (knows_workers() && HAS(worker, desc)) {
    struct worker* worker = worker_of(task);
    bpf_probe_read_kernel_str(&digits, sizeof digits,
                              (char*)__builtin_preserve_access_index(&worker->desc) + LETTERS);
  }
  return digits;
}

// 0 for a file system that has none.
static __always_inline __u32 disk_under(struct inode* inode) {
  struct super_block* super = READ(inode, i_sb);
  struct block_device* device = READ((struct super_block___disk*)super, s_bdev);
  if (device) return number_of_disk(READ(device, bd_disk));
  return READ(super, s_magic) == BTRFS_MAGIC ? ANY_BTRFS_DEVICE : 0;
}

static __always_inline int note_dirtier(struct address_space* mapping) {
  enum { NOTE_EVERY_BYTES = 256 << 10 };
  charge(PRICE_OF_GLANCE);
  if (!knows_request_files()) return 0;
  struct task_struct* task = current_task();
  const __u32 flags = READ(task, flags);
  const bool for_loop = is_loop_worker(flags);
  // Kernel threads dirty again what a process dirtied first.
  struct task_state* state = !(flags & PROCESS_KERNEL_THREAD) || for_loop ? state_of(task) : 0;
  if (!state || !mapping) return 0;
  const __u32 device = disk_under(mapping->host);
  if (device > ANY_BTRFS_DEVICE) state->disk = device;
  const __u64 address = (__u64)mapping;
  const struct dirtier now = {for_loop ? loop_served_by(task, flags) : state->key, READ(task, tgid),
                              for_loop ? OWNER_LOOP : OWNER_TASK, written_by(task)};
  if (for_loop) note_relay(state->key, device, now.key, 1 << page_shift);
  struct dirtier* known = bpf_map_lookup_elem(&dirtiers, &address);
  if (known && known->key == now.key && now.noted_bytes - known->noted_bytes < NOTE_EVERY_BYTES) return 0;
  if (known) {
    *known = now;
  } else {
    bpf_map_update_elem(&dirtiers, &address, &now, BPF_ANY);
  }
  if (for_loop) return 0;
  if (device) note_count(&dirtied, state->key, device, now.noted_bytes);
  if (!state->announced_as_writer)
    state->announced_as_writer = publish(&new_writers, &state->key, sizeof state->key) == 0;
  return 0;
}

SEC("tp_btf/writeback_dirty_folio")
int BPF_PROG(on_dirty_folio, void* folio, struct address_space* mapping) { return note_dirtier(mapping); }

// Its name before Linux 5.16.
SEC("tp_btf/writeback_dirty_page")
int BPF_PROG(on_dirty_page, void* page, struct address_space* mapping) { return note_dirtier(mapping); }

// For pages that were dirtied before the hooks were attached.
SEC("iter/task_file")
int list_open_writers(struct bpf_iter__task_file___disk* context) {
  enum { WRITABLE = 2, TYPE_BITS = 0170000, REGULAR = 0100000, BLOCK_DEVICE = 0060000 };
  struct task_struct* task = context->task;
  struct file* file = context->file;
  if (!knows_request_files() || !task || !file || !(((struct file___disk*)file)->f_mode & WRITABLE)) return 0;
  struct address_space* mapping = file->f_mapping;
  struct inode* inode = mapping->host;
  const __u32 type = inode->i_mode & TYPE_BITS;
  const struct task_state* state = type == REGULAR || type == BLOCK_DEVICE ? state_of(task) : 0;
  if (!state) return 0;
  const struct open_writer writer = {
      state->key, (__u64)BPF_CORE_READ(mapping, host), written_by(task),
      ((struct address_space___disk*)mapping)->nrpages,
      type == REGULAR ? disk_under(inode) : ((struct inode___disk*)inode)->i_rdev};
  if (writer.device) bpf_seq_write(context->meta->seq, &writer, sizeof writer);
  return 0;
}
