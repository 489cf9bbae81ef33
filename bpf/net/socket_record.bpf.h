// Copies a socket's figures. No lock is taken, so they may be from slightly different moments.
#pragma once

#include "bpf/common/portable.bpf.h"
#include "bpf/net/sockets.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
// clang-format off
struct ns_common___net { unsigned int inum; };
struct net___net { struct ns_common___net ns; };
struct in6_addr___net { int unused; };
struct sock_common___net { __u32 skc_daddr, skc_rcv_saddr; __u16 skc_dport; unsigned short skc_family;
                           unsigned char skc_state; struct { struct net___net *net; } skc_net; unsigned long skc_flags;
                           struct in6_addr___net skc_v6_daddr, skc_v6_rcv_saddr; };
struct refcount_struct___net { int unused; };
struct sk_buff___net { struct sock___net *sk; };
struct sk_buff_head___net { struct sk_buff___net *next; __u32 qlen; };
struct sock___net { struct sock_common___net __sk_common; __u16 sk_protocol, sk_type; int sk_wmem_queued; atomic_t sk_drops;
                    struct refcount_struct___net sk_wmem_alloc;
                    __u32 sk_ack_backlog, sk_max_ack_backlog; struct sk_buff_head___net sk_receive_queue;
                    struct socket___net *sk_socket; struct { int owned; } sk_lock; };
struct socket___net { struct file *file; struct sock___net *sk; };
struct socket_alloc___net { struct inode vfs_inode; };
struct inet_sock___net { __u16 inet_sport; };
struct request_sock___net { struct sock___net *sk; };
struct request_sock_queue___net { struct request_sock___net *rskq_accept_head; };
struct inet_connection_sock___net { struct request_sock_queue___net icsk_accept_queue; __u8 icsk_ca_state : 5;
                                    __u8 icsk_retransmits, icsk_pending; struct { __u8 pingpong; __u32 lrcvtime; } icsk_ack; };
struct minmax_sample___net { __u32 v; };
struct minmax___net { struct minmax_sample___net s[1]; };
struct rb_root___net { void *rb_node; };
struct tcp_sock___net { __u64 bytes_acked, bytes_received, bytes_sent, bytes_retrans;
                        __u32 snd_una, snd_nxt, write_seq, rcv_nxt, copied_seq, snd_wl1, snd_wnd, mss_cache, packets_out,
                              delivered, total_retrans, data_segs_out, srtt_us, retrans_stamp, lsndtime, rcv_tstamp,
                              data_segs_in, rcv_ooopack;
                        struct rb_root___net out_of_order_queue; struct { __u32 rtt_us; } rcv_rtt_est;
                        struct minmax___net rtt_min; __u8 tcp_usec_ts : 1; };
struct mptcp_sock___net { struct sock___net *first; };
// clang-format on
#pragma clang attribute pop

enum {
  FAMILY_UNIX = 1,
  FAMILY_INET = 2,
  FAMILY_INET6 = 10,
  PROTOCOL_TCP = 6,
  PROTOCOL_UDP = 17,
  PROTOCOL_MPTCP = 262
};

#define COPY(to, from) bpf_core_read(&(to), sizeof(to), &(from))
// For a field that only refines an answer.
#define COPY_IF_THERE(to, from) (bpf_core_field_exists(from) ? COPY(to, from) : 0)

// An MPTCP socket keeps its queue of connections, and its sequence numbers, in its first subflow.
static __always_inline struct sock___net* first_subflow(struct sock___net* sock) {
  struct mptcp_sock___net* multipath = (void*)sock;
  if (!bpf_core_field_exists(multipath->first) || BPF_CORE_READ(sock, sk_protocol) != PROTOCOL_MPTCP)
    return sock;
  return BPF_CORE_READ(multipath, first);
}

static __always_inline void read_local_address(struct sock___net* sock, __u16 family, __u8* address) {
  if (family == FAMILY_INET) {
    bpf_core_read(address, 4, &sock->__sk_common.skc_rcv_saddr);
  } else if (bpf_core_field_exists(sock->__sk_common.skc_v6_rcv_saddr)) {
    bpf_core_read(address, 16, &sock->__sk_common.skc_v6_rcv_saddr);
  }
}

static __always_inline void read_ports(struct sock___net* sock, struct socket_record* record) {
  // Unlike skc_num, this outlasts the connection.
  COPY(record->local_port, ((struct inet_sock___net*)sock)->inet_sport);
  COPY(record->remote_port, sock->__sk_common.skc_dport);
}

static __always_inline void read_addresses(struct sock___net* sock, struct socket_record* record) {
  read_ports(sock, record);
  read_local_address(sock, record->family, record->local);
  if (record->family == FAMILY_INET) {
    bpf_core_read(record->remote, 4, &sock->__sk_common.skc_daddr);
  } else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
    COPY(record->remote, sock->__sk_common.skc_v6_daddr);
  }
}

// What sockets of every family have.
static __always_inline void read_common(struct sock___net* sock, struct socket_record* record) {
  __builtin_memset(record, 0, sizeof *record);
  record->sock = (__u64)sock;
  COPY(record->family, sock->__sk_common.skc_family);
  COPY(record->state, sock->__sk_common.skc_state);
  COPY(record->flags, sock->__sk_common.skc_flags);
  COPY(record->protocol, sock->sk_protocol);
  COPY(record->max_ack_backlog, sock->sk_max_ack_backlog);
  if (HAS(sock___net, __sk_common.skc_net.net) && HAS(net___net, ns.inum))
    record->netns = BPF_CORE_READ(sock, __sk_common.skc_net.net, ns.inum);
}

static __always_inline bool knows_incoming_loss(void) {
  return HAS(tcp_sock___net, out_of_order_queue.rb_node) && HAS(tcp_sock___net, rcv_ooopack) &&
         HAS(tcp_sock___net, data_segs_in) && HAS(tcp_sock___net, rcv_rtt_est.rtt_us);
}

static __always_inline void read_connection(struct sock___net* sock, struct socket_record* record) {
  struct tcp_sock___net* tcp = (void*)sock;
  struct inet_connection_sock___net* connection = (void*)sock;
#define COPY_TCP(field) COPY(record->field, tcp->field)
  // In this order, an acknowledgement that arrives meanwhile makes the bytes sent seem fewer, never more.
  COPY_TCP(bytes_acked);
  COPY_TCP(snd_una);
  COPY_TCP(snd_nxt);
  COPY_TCP(write_seq);
  COPY_IF_THERE(record->bytes_sent, tcp->bytes_sent);
  COPY_IF_THERE(record->bytes_retrans, tcp->bytes_retrans);
  COPY_TCP(copied_seq);
  COPY_TCP(bytes_received);
  COPY_TCP(rcv_nxt);
  COPY_TCP(snd_wl1);
  COPY_TCP(snd_wnd);
  COPY_TCP(mss_cache);
  COPY_TCP(packets_out);
  COPY_TCP(delivered);
  COPY_TCP(total_retrans);
  COPY_TCP(data_segs_out);
  COPY_TCP(srtt_us);
  COPY_TCP(lsndtime);
  COPY_TCP(rcv_tstamp);
  if (knows_incoming_loss()) {
    COPY_TCP(data_segs_in);
    COPY_TCP(rcv_ooopack);
    COPY(record->rcv_rtt_us, tcp->rcv_rtt_est.rtt_us);
    record->has_out_of_order = BPF_CORE_READ(tcp, out_of_order_queue.rb_node) != 0;
  }
#undef COPY_TCP
  COPY_IF_THERE(record->retrans_stamp, tcp->retrans_stamp);
  COPY_IF_THERE(record->rtt_min_us, tcp->rtt_min.s[0].v);
  COPY(record->lrcvtime, connection->icsk_ack.lrcvtime);
  COPY_IF_THERE(record->pingpong, connection->icsk_ack.pingpong);
  COPY(record->retransmits, connection->icsk_retransmits);
  COPY(record->pending_timer, connection->icsk_pending);
  record->ca_state = BPF_CORE_READ_BITFIELD_PROBED(connection, icsk_ca_state);
  // From Linux 6.7, a route can ask for time stamps in microseconds.
  if (bpf_core_field_exists(tcp->tcp_usec_ts))
    record->usec_ts = BPF_CORE_READ_BITFIELD_PROBED(tcp, tcp_usec_ts);
  record->jiffies = bpf_jiffies64();
}
