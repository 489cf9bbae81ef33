// Tells what chosen threads left in the kernel when they entered it, and where a process's sockets lead.
#include "bpf/waits/user_threads.h"

#include "bpf/tasks/task_state.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
// clang-format off
struct sched_info___user { unsigned long pcount; };
struct sched_entity___user { __u64 sum_exec_runtime; };
struct task_struct___user { struct sched_info___user sched_info; struct sched_entity___user se; };
struct file___user { void *private_data; };
struct in6_addr___user { int unused; };
struct sock_common___user { __u32 skc_daddr, skc_rcv_saddr; __u16 skc_dport, skc_num; unsigned short skc_family;
                            struct in6_addr___user skc_v6_daddr, skc_v6_rcv_saddr; };
struct sock___user { struct sock_common___user __sk_common; __u16 sk_protocol; };
struct socket___user { struct file *file; struct sock___user *sk; };
struct unix_address___user { int len; };
struct unix_sock___user { struct unix_address___user *addr; struct sock___user *peer; };
// clang-format on
#pragma clang attribute pop

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, MOST_WANTED_THREADS);
  __type(key, __u64);
  __type(value, __u8);
} wanted_threads SEC(".maps");

// With 0, the threads in the map are listed instead.
__u64 wanted_process;
bool with_kernel_stacks;
__u32 wanted_fds[MOST_WANTED_SOCKETS];
__u32 wanted_fd_count;

// Too large for the stack. Only one iterator runs at a time.
static struct user_thread thread;

static __always_inline char letter_of(struct task_struct* task) {
  const unsigned int bits = state_bits(task);
  if (task->exit_state) return 'Z';
  if (bits & TASK_STOPPED_OR_TRACED) return 'T';
  if (bits & TASK_FROZEN || HAS_FLAG(task, frozen)) return 'F';
  if (is_blocked_state(bits)) return 'D';
  return bits & (TASK_INTERRUPTIBLE | TASK_NOLOAD | TASK_PARKED) ? 'S' : 'R';
}

static __always_inline __u64 runs_of(struct task_struct* task) {
  struct task_struct___user* same = (void*)task;
  if (bpf_core_field_exists(same->sched_info.pcount)) return BPF_CORE_READ(same, sched_info.pcount);
  return task->nvcsw + task->nivcsw;
}

SEC("iter/task")
int list_threads(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || (wanted_process && key_of(task->group_leader) != wanted_process)) return 0;
  const struct task_state* state = state_of(task);
  if (!state) return 0;
  const __u64 key = state->key;
  if (!wanted_process && !bpf_map_lookup_elem(&wanted_threads, &key)) return 0;

  __builtin_memset(&thread, 0, sizeof thread);
  thread.key = key;
  thread.runs = runs_of(task);
  thread.run_ns = BPF_CORE_READ((struct task_struct___user*)task, se.sum_exec_runtime);
  thread.state = letter_of(task);
  if (!task->on_cpu) {
#ifdef __TARGET_ARCH_arm64
    const __u32 bytes = sizeof thread.saved;
#else
    const __u32 bytes = 21 * sizeof(__u64);
#endif
    if (task->mm) bpf_probe_read_kernel(thread.saved, bytes, (void*)user_registers(task));
    if (with_kernel_stacks) bpf_get_task_stack(task, &thread.stack, sizeof thread.stack, 0);
  } else {
    thread.on_cpu = 1;
  }
  // What was read of a thread that has run meanwhile is torn.
  if (runs_of(task) != thread.runs) thread.on_cpu = 1;
  bpf_seq_write(context->meta->seq, &thread, sizeof thread);
  return 0;
}

static __always_inline void read_unix_path(struct unix_sock___user* sock, struct user_socket* found) {
  if (!HAS(unix_sock___user, addr) || !HAS(unix_sock___user, peer) || !HAS(unix_address___user, len)) return;
  struct unix_address___user* address = BPF_CORE_READ(sock, addr);
  struct unix_sock___user* peer = (void*)BPF_CORE_READ(sock, peer);
  if (!address) address = BPF_CORE_READ(peer, addr);
  // A sockaddr_un follows the structure, and its length counts the two bytes of the family.
  __u64 bytes = BPF_CORE_READ(address, len) - sizeof(__u16);
  barrier_var(bytes);
  if (bytes > UNIX_PATH_BYTES) return;
  const char* name = (char*)address + bpf_core_type_size(struct unix_address___user);
  bpf_probe_read_kernel(found->path, bytes, name + sizeof(__u16));
  found->path_bytes = bytes;
}

static struct user_socket sockets[MOST_WANTED_SOCKETS];

struct files_to_name {
  struct fdtable* table;
};

static long name_socket(__u32 index, struct files_to_name* files) {
  enum { FAMILY_UNIX = 1, FAMILY_INET = 2, FAMILY_INET6 = 10 };
  __u64 slot = index;
  barrier_var(slot);
  if (slot >= MOST_WANTED_SOCKETS) return 1;
  struct user_socket* found = &sockets[slot];
  __builtin_memset(found, 0, sizeof *found);
  struct fdtable* table = files->table;
  found->fd = wanted_fds[slot];
  if (found->fd >= BPF_CORE_READ(table, max_fds)) return 0;
  struct file* file = (void*)read_word(BPF_CORE_READ(table, fd) + found->fd);
  struct socket___user* socket = BPF_CORE_READ((struct file___user*)file, private_data);
  if (!file || BPF_CORE_READ(socket, file) != file) return 0;

  struct sock___user* sock = BPF_CORE_READ(socket, sk);
  found->family = BPF_CORE_READ(sock, __sk_common.skc_family);
  found->protocol = BPF_CORE_READ(sock, sk_protocol);
  found->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
  found->peer_port = BPF_CORE_READ(sock, __sk_common.skc_dport);
  if (found->family == FAMILY_UNIX) {
    read_unix_path((void*)sock, found);
  } else if (found->family == FAMILY_INET) {
    bpf_core_read(found->local, 4, &sock->__sk_common.skc_rcv_saddr);
    bpf_core_read(found->peer, 4, &sock->__sk_common.skc_daddr);
  } else if (found->family == FAMILY_INET6 && HAS(sock_common___user, skc_v6_daddr) &&
             HAS(sock_common___user, skc_v6_rcv_saddr)) {
    bpf_core_read(found->local, 16, &sock->__sk_common.skc_v6_rcv_saddr);
    bpf_core_read(found->peer, 16, &sock->__sk_common.skc_v6_daddr);
  }
  return 0;
}

// One record for each wanted descriptor, with a family of 0 if it is no socket.
SEC("iter/task")
int list_sockets(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  const __u64 count = wanted_fd_count;
  if (!task || count == 0 || count > MOST_WANTED_SOCKETS) return 0;
  if (key_of(task->group_leader) != wanted_process || !task->files) return 0;
  struct files_to_name files = {BPF_CORE_READ(task, files, fdt)};
  REPEAT(count, MOST_WANTED_SOCKETS, name_socket, &files);
  __u64 bytes = count * sizeof *sockets;
  barrier_var(bytes);
  if (bytes <= sizeof sockets) bpf_seq_write(context->meta->seq, sockets, bytes);
  wanted_fd_count = 0;
  return 0;
}
