// What the programs about sockets share with user space.
#pragma once

#include <linux/types.h>

enum {
  MOST_FOUND_SOCKETS = 1024,
  MOST_EPOLL_WATCHERS = 64,
  SOCKET_PATH_BYTES = 108,
  // Peers are sought by this many values of the low bits of the first sequence number that they received.
  SOUGHT_SEQUENCES = 16384,
  // A process with more sockets than this has its count reported.
  FEW_SOCKETS = 100,
  // Long polls look like unanswered requests, and one process may have any number of them.
  MOST_ASKING_PER_PROCESS = 1024,
};

// What stands for a unix socket's first sequence number, so that its peer is sought in the same way.
#define UNIX_SEQUENCE(sock) ((__u32)((sock) >> 6))

// The kernel's names for them begin with TCP_. Sockets of other kinds use some of them too.
enum socket_state {
  SOCKET_ESTABLISHED = 1,
  SOCKET_SYN_SENT,
  SOCKET_SYN_RECV,
  SOCKET_FIN_WAIT1,
  SOCKET_FIN_WAIT2,
  SOCKET_TIME_WAIT,
  SOCKET_CLOSE,
  SOCKET_CLOSE_WAIT,
  SOCKET_LAST_ACK,
  SOCKET_LISTEN,
  SOCKET_CLOSING,
};

// Of a sock's flags.
enum socket_flag { SOCKET_ORPHANED = 1, SOCKET_GOT_FIN = 2 };

// Where a walk over all processes' descriptors stands.
struct socket_cursor {
  __u64 task;
  __u64 files;
  __u32 next_fd;
  __u32 sockets;  // of that task, so far
  __u32 asking;
  __u32 global_pid;
  __u64 task_address;
  __u64 process;
};

// Why a walk reports a descriptor.
enum socket_sign {
  SIGN_NONE,
  SIGN_LISTENS,
  SIGN_STRUGGLES,  // it connects, sends into a closed window, or has a history of loss in either direction
  SIGN_ASKS,       // a client that spoke last, a unix one whose bytes are unread, or a query to a name server
  SIGN_WANTED,     // by the query
  SIGN_COUNT,      // no descriptor: `inode` is the number of the process's sockets
};

// What a walk reports, beyond sockets with a sign of trouble.
struct socket_query {
  __u64 all_files_of;  // a process
  __u32 all_sockets;
  __u32 seeks_peers;
  __u8 sought[SOUGHT_SEQUENCES / 8];  // a bit for each
};

// A descriptor that a walk found.
struct socket_handle {
  __u64 process;  // its key
  __u64 task;     // this and the next two are addresses
  __u64 file;
  __u64 socket;  // 0 for another kind of file
  __u64 inode;
  __u32 fd;
  __u32 global_pid;
  __u64 sign;
};

// The kernel's own figures, under its names.
struct socket_record {
  __u64 sock;
  __u64 flags;
  __u64 bytes_acked;
  __u64 bytes_received;
  __u64 bytes_sent;
  __u64 bytes_retrans;
  __u64 unix_peer;
  __u64 queue_head;  // stands for the connection that has waited longest to be accepted
  __u32 netns;
  __u32 jiffies;  // when it was read
  __u32 snd_una, snd_nxt, write_seq, rcv_nxt, copied_seq, snd_wl1, snd_wnd, mss_cache;
  __u32 packets_out, delivered, total_retrans, data_segs_out;
  __u32 data_segs_in, rcv_ooopack, rcv_rtt_us;
  __u32 srtt_us, rtt_min_us, retrans_stamp, lsndtime, lrcvtime, rcv_tstamp;
  __u32 queue_length;  // of a listener, the connections to accept
  __u32 max_ack_backlog, drops, head_lsndtime;
  __u16 family, protocol;
  __u16 local_port, remote_port;  // in network order
  __u8 state, ca_state, retransmits, pending_timer, pingpong, usec_ts;
  __u8 has_out_of_order;
  __u8 padding[5];
  __u8 local[16];
  __u8 remote[16];  // of a listener, the address that the head of its queue connected to
};

struct socket_path {
  __u32 length;
  __u32 is_own;  // and not its peer's
  char bytes[SOCKET_PATH_BYTES];
};

struct epoll_watcher {
  __u64 file;  // the epoll set's
  __u64 events;
};

enum socket_event_type {
  SOCKET_EVENT_SHUTDOWN,  // its process sends no more
  SOCKET_EVENT_END,
  SOCKET_EVENT_CLAIM,  // a process has closed one whose end had no process
};

struct socket_event {
  __u64 type;
  __u64 process;                // 0 if it happened in an interrupt or in a kernel thread
  struct socket_record record;  // as it was just before; a claim has only `sock` and the ports
};
