// Finds the processes' sockets a few at a time, and reads one. Nothing here is a hook.
#include "bpf/net/socket_record.bpf.h"
#include "bpf/tasks/task_state.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
// clang-format off
struct hlist_node___net { struct hlist_node___net *next; };
struct hlist_head___net { struct hlist_node___net *first; };
struct file___net { void *private_data; struct hlist_head___net *f_ep; };
struct file___early_epoll { struct list_head f_ep_links; };
struct eventpoll___net { struct file *file; };
struct epoll_event___net { __u32 events; };
struct epitem___net { struct eventpoll___net *ep; struct hlist_node___net fllink; struct epoll_event___net event; };
struct unix_address___net { int len; };
struct unix_sock___net { struct unix_address___net *addr; struct sock___net *peer; };
// clang-format on
#pragma clang attribute pop

// The descriptors that one run of the iterator looks at. Without bpf_loop, the verifier walks each.
#ifdef BASIC_BPF
enum { FDS_AT_ONCE = 16 };
#else
enum { FDS_AT_ONCE = 512 };
#endif

enum { NAME_SERVER_PORT = 53 };

struct socket_query query = {};
struct socket_cursor cursor = {};
__u32 tasks_left = 0;
__u32 found_count = 0;
struct socket_handle found[MOST_FOUND_SOCKETS] = {};

struct socket_handle subject = {};
struct socket_record record = {};
struct socket_path path = {};
struct epoll_watcher watchers[MOST_EPOLL_WATCHERS] = {};
__u32 watcher_count = 0;

static __always_inline bool knows_accept_queues(void) {
  return HAS(inet_connection_sock___net, icsk_accept_queue.rskq_accept_head) && HAS(request_sock___net, sk);
}

static __always_inline bool knows_unix_sockets(void) {
  return HAS(unix_sock___net, addr) && HAS(unix_sock___net, peer) && HAS(unix_address___net, len) &&
         HAS(sk_buff_head___net, qlen) && HAS(sk_buff_head___net, next) && HAS(sk_buff___net, sk);
}

static __always_inline bool knows_epoll_sets(void) {
  return ((HAS(file___net, f_ep) && HAS(hlist_head___net, first)) || HAS(file___early_epoll, f_ep_links)) &&
         HAS(epitem___net, fllink) && HAS(epitem___net, ep) && HAS(epitem___net, event.events) &&
         HAS(eventpoll___net, file);
}

// A kernel may have unix sockets as a module, or not at all.
SEC("raw_tp")
int gaps(void* context) {
  return GAP_UNLESS(ACCEPT_QUEUES, knows_accept_queues()) | GAP_UNLESS(EPOLL_SETS, knows_epoll_sets()) |
         GAP_UNLESS(INCOMING_LOSS, knows_incoming_loss()) |
         GAP_UNLESS(UNIX_SOCKETS, knows_unix_sockets() || !bpf_core_type_exists(struct unix_sock___net));
}

// A socket and its inode are allocated as one.
static __always_inline struct inode* inode_of_socket(struct socket___net* socket) {
  return __builtin_preserve_access_index(&((struct socket_alloc___net*)socket)->vfs_inode);
}

static __always_inline void report(enum socket_sign sign, void* file, void* socket, __u64 inode) {
  __u64 slot = found_count;
  barrier_var(slot);
  if (slot >= MOST_FOUND_SOCKETS) return;
  found[slot] = (struct socket_handle){cursor.process, cursor.task_address, (__u64)file,       (__u64)socket,
                                       inode,          cursor.next_fd - 1,  cursor.global_pid, sign};
  found_count = slot + 1;
}

static __always_inline enum socket_sign sign_if_sought(__u32 first_received) {
  return query.sought[first_received % SOUGHT_SEQUENCES / 8] >> first_received % 8 & 1 ? SIGN_WANTED
                                                                                       : SIGN_NONE;
}

static __always_inline bool has_asked(struct tcp_sock___net* tcp) {
  if (LOAD((struct sock___net*)tcp, sk_max_ack_backlog) || !LOAD(tcp, data_segs_out)) return false;
  const __s32 lead = LOAD(tcp, lsndtime) - LOAD((struct inet_connection_sock___net*)tcp, icsk_ack.lrcvtime);
  return lead > 0 || (lead == 0 && LOAD(tcp, snd_wl1) == LOAD(tcp, rcv_nxt));
}

static __always_inline bool receives_out_of_order(struct tcp_sock___net* tcp) {
  // At least four seconds. An idle connection is passed over without reading more of it.
  enum { RECENT_JIFFIES = 4000, USUAL_ONE_IN = 50 };
  const __u32 heard = LOAD((struct inet_connection_sock___net*)tcp, icsk_ack.lrcvtime);
  if (!knows_incoming_loss() || (__u32)bpf_jiffies64() - heard > RECENT_JIFFIES) return false;
  return LOAD(tcp, out_of_order_queue.rb_node) ||
         LOAD(tcp, rcv_ooopack) > LOAD(tcp, data_segs_in) / USUAL_ONE_IN;
}

static __always_inline enum socket_sign sign_of_tcp(struct sock___net* sock, __u8 state) {
  struct tcp_sock___net* tcp = (void*)sock;
  if (query.seeks_peers) return sign_if_sought(LOAD(tcp, rcv_nxt) - LOAD(tcp, bytes_received));
  if (state == SOCKET_SYN_SENT || receives_out_of_order(tcp)) return SIGN_STRUGGLES;
  if (LOAD(sock, sk_wmem_queued) && (!LOAD(tcp, packets_out) || LOAD(tcp, total_retrans) ||
                                     LOAD((struct inet_connection_sock___net*)sock, icsk_retransmits)))
    return SIGN_STRUGGLES;
  return state == SOCKET_ESTABLISHED && cursor.asking < MOST_ASKING_PER_PROCESS && has_asked(tcp) ? SIGN_ASKS
                                                                                                  : SIGN_NONE;
}

// What a unix socket has sent is charged to it until it is read, on top of a count of 1.
static __always_inline bool has_unread_request(struct sock___net* sock) {
  enum { STREAM = 1 };
  struct unix_sock___net* own = (void*)sock;
  if (!knows_unix_sockets()) return false;
  return (__u32)load_word(&sock->sk_wmem_alloc) > 1 && !LOAD(own, addr) && LOAD(sock, sk_type) == STREAM;
}

// Each line of the sock that this reads is a cache miss, and those are most of a walk's cost.
VERIFIED_ONCE int sign_of(__u64 address) {
  struct sock___net* sock = (void*)address;
  const __u8 state = LOAD(sock, __sk_common.skc_state);
  const __u16 family = LOAD(sock, __sk_common.skc_family);
  if (state == SOCKET_LISTEN) return SIGN_LISTENS;
  if (family == FAMILY_UNIX && query.seeks_peers) return sign_if_sought(UNIX_SEQUENCE(address));
  if (family == FAMILY_UNIX) return has_unread_request(sock) ? SIGN_ASKS : SIGN_NONE;
  if (family != FAMILY_INET && family != FAMILY_INET6) return SIGN_NONE;
  const __u16 protocol = LOAD(sock, sk_protocol);
  if (protocol == PROTOCOL_UDP)
    return LOAD(sock, __sk_common.skc_dport) == __builtin_bswap16(NAME_SERVER_PORT) ? SIGN_ASKS : SIGN_NONE;
  if (protocol == PROTOCOL_MPTCP) sock = first_subflow(sock);
  return sock && (protocol == PROTOCOL_TCP || protocol == PROTOCOL_MPTCP) ? sign_of_tcp(sock, state)
                                                                          : SIGN_NONE;
}

static long look_at_descriptor(__u32 index, __u64* table) {
  struct file* file = (void*)load_word((struct file**)*table + cursor.next_fd++);
  if (!file) return 0;
  struct socket___net* socket = LOAD((struct file___net*)file, private_data);
  struct inode* inode = LOAD(file, f_inode);
  if (inode != inode_of_socket(socket)) {
    if (cursor.process == query.all_files_of) report(SIGN_WANTED, file, 0, 0);
    return 0;
  }
  ++cursor.sockets;
  const __u64 sock = (__u64)LOAD(socket, sk);
  const bool is_wanted = query.all_sockets || cursor.process == query.all_files_of;
  const int sign = is_wanted ? SIGN_WANTED : sock ? sign_of(sock) : SIGN_NONE;
  if (sign == SIGN_ASKS) ++cursor.asking;
  if (sign != SIGN_NONE) report(sign, file, socket, LOAD(inode, i_ino));
  return 0;
}

// To return 1 ends the read with EAGAIN, and the next read comes back to the same task.
SEC("iter/task")
int find_sockets(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task) return 0;
  if (tasks_left == 0 || found_count + FDS_AT_ONCE >= MOST_FOUND_SOCKETS) return 1;
  --tasks_left;
  struct task_struct* leader = task->group_leader;
  struct files_struct* files = LOAD(task, files);
  if (!files || (task != leader && files == LOAD(leader, files))) return 0;
  if (cursor.task != key_of(task)) {
    // The threads of a process whose leader has exited still share one table.
    if (task != leader && cursor.files == (__u64)files) return 0;
    cursor = (struct socket_cursor){.task = key_of(task),
                                    .files = (__u64)files,
                                    .global_pid = task->tgid,
                                    .task_address = (__u64)task,
                                    .process = key_of(leader)};
  }
  struct fdtable* table = LOAD(files, fdt);
  const __u32 size = LOAD(table, max_fds);
  __u32 count = size > cursor.next_fd ? size - cursor.next_fd : 0;
  if (count > FDS_AT_ONCE) count = FDS_AT_ONCE;
  __u64 descriptors = (__u64)LOAD(table, fd);
  REPEAT(count, FDS_AT_ONCE, look_at_descriptor, &descriptors);
  if (cursor.next_fd < size) return 1;
  if (cursor.sockets > FEW_SOCKETS) report(SIGN_COUNT, 0, 0, cursor.sockets);
  return 0;
}

static __always_inline void read_tcp_queue(struct sock___net* sock) {
  COPY(record.queue_length, sock->sk_ack_backlog);
  COPY_IF_THERE(record.drops, sock->sk_drops);
  if (!knows_accept_queues()) return;
  struct request_sock___net* head =
      BPF_CORE_READ((struct inet_connection_sock___net*)sock, icsk_accept_queue.rskq_accept_head);
  struct sock___net* waiting = BPF_CORE_READ(head, sk);
  // It has sent nothing, so this is still the time at which it was made.
  COPY(record.head_lsndtime, ((struct tcp_sock___net*)waiting)->lsndtime);
  read_local_address(waiting, record.family, record.remote);
  record.jiffies = bpf_jiffies64();
  // One that was accepted meanwhile may have been freed.
  if (head &&
      head == BPF_CORE_READ((struct inet_connection_sock___net*)sock, icsk_accept_queue.rskq_accept_head))
    record.queue_head = mix((__u64)waiting, record.head_lsndtime);
}

static __always_inline void read_unix_socket(struct sock___net* sock) {
  struct unix_sock___net* own = (void*)sock;
  if (!knows_unix_sockets()) return;
  struct unix_sock___net* peer = (void*)BPF_CORE_READ(own, peer);
  record.unix_peer = (__u64)peer;
  COPY(record.queue_length, sock->sk_receive_queue.qlen);
  if (record.state == SOCKET_LISTEN && record.queue_length) {
    // Addresses are soon used again, but the number of the client's inode is not.
    struct unix_sock___net* waiting = (void*)BPF_CORE_READ(sock, sk_receive_queue.next, sk);
    struct inode* client = inode_of_socket(BPF_CORE_READ(waiting, peer, sk_socket));
    record.queue_head = mix((__u64)waiting, BPF_CORE_READ(client, i_ino));
  }
  struct unix_address___net* address = BPF_CORE_READ(own, addr);
  path.is_own = address != 0;
  if (!address) address = BPF_CORE_READ(peer, addr);
  // A sockaddr_un follows the structure, and its length counts the two bytes of the family.
  __u64 length = BPF_CORE_READ(address, len) - sizeof(__u16);
  barrier_var(length);
  if (length > SOCKET_PATH_BYTES) return;
  const char* name = (char*)address + bpf_core_type_size(struct unix_address___net);
  bpf_probe_read_kernel(path.bytes, length, name + sizeof(__u16));
  path.length = length;
}

static __always_inline bool is_still_open(struct socket___net* socket) {
  struct inode* inode = inode_of_socket(socket);
  return (__u64)BPF_CORE_READ(socket, file) == subject.file && BPF_CORE_READ(inode, i_ino) == subject.inode;
}

// Returns whether `record` holds the subject, which may have been closed at any time since it was found.
SEC("raw_tp")
int read_socket(void* context) {
  struct socket___net* socket = (void*)subject.socket;
  if (!is_still_open(socket)) return false;
  struct sock___net* own = BPF_CORE_READ(socket, sk);
  struct sock___net* sock = first_subflow(own);
  path.length = 0;
  read_common(sock, &record);
  if (record.family == FAMILY_UNIX) {
    read_unix_socket(sock);
  } else if (record.family == FAMILY_INET || record.family == FAMILY_INET6) {
    read_addresses(sock, &record);
    if (record.protocol == PROTOCOL_TCP && record.state == SOCKET_LISTEN) {
      read_tcp_queue(sock);
    } else if (record.protocol == PROTOCOL_TCP) {
      read_connection(sock, &record);
    }
  }
  return is_still_open(socket) && BPF_CORE_READ(socket, sk) == own;
}

struct watcher_list {
  struct hlist_node___net* next;
  void* end;
};

static long read_watcher(__u32 index, struct watcher_list* list) {
  struct hlist_node___net* link = list->next;
  if (link == list->end) return 1;
  struct epitem___net* item = CONTAINER_OF(link, struct epitem___net, fllink);
  watchers[index % MOST_EPOLL_WATCHERS] =
      (struct epoll_watcher){(__u64)BPF_CORE_READ(item, ep, file), BPF_CORE_READ(item, event.events)};
  watcher_count = index + 1;
  list->next = (void*)read_word(link);
  return 0;
}

// Lists the epoll sets that watch the subject. Returns whether this kernel can tell.
SEC("raw_tp")
int read_watchers(void* context) {
  struct file___net* file = (void*)subject.file;
  struct file___early_epoll* early = (void*)file;
  struct watcher_list list = {0, 0};
  watcher_count = 0;
  if (!knows_epoll_sets()) return false;
  // Before Linux 5.11 the list was a ring, with its head in the file.
  if (bpf_core_field_exists(file->f_ep)) {
    list.next = BPF_CORE_READ(file, f_ep, first);
  } else {
    list.end = __builtin_preserve_access_index(&early->f_ep_links);
    list.next = (void*)read_word(list.end);
  }
  REPEAT(MOST_EPOLL_WATCHERS, MOST_EPOLL_WATCHERS, read_watcher, &list);
  return true;
}
