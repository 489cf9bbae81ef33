#include "collectors/sockets/socket.hpp"

#include <netinet/in.h>

#include <algorithm>
#include <ctime>

#include "base/flat_map.hpp"

namespace kerntop {
namespace {

constexpr int64_t kMicrosecondNs = 1000;

// Between two readings of a clock that wraps around. One that was read a moment too late gives 0.
Value ticks_between(uint32_t earlier, uint32_t later) {
  return std::max(static_cast<int32_t>(later - earlier), 0);
}

SocketAddress address_in(const socket_record& record, const uint8_t* host, uint16_t port) {
  const size_t size = record.family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr);
  return SocketAddress::of({reinterpret_cast<const char*>(host), size}, ntohs(port));
}

Socket::Kind socket_kind(const socket_record& record) {
  if (record.family == AF_UNIX) return Socket::Kind::unix_domain;
  if (record.family != AF_INET && record.family != AF_INET6) return Socket::Kind::other;
  if (record.protocol == IPPROTO_TCP) return Socket::Kind::tcp;
  return record.protocol == IPPROTO_UDP ? Socket::Kind::udp : Socket::Kind::other;
}

Socket::Phase socket_phase(const socket_record& record) {
  if (record.state == SOCKET_LISTEN) return Socket::Phase::listening;
  if (record.state == SOCKET_SYN_SENT) return Socket::Phase::connecting;
  return record.state != SOCKET_CLOSE || record.unix_peer != 0 ? Socket::Phase::connected
                                                               : Socket::Phase::unconnected;
}

bool is_shut(const socket_record& record) {
  return record.state == SOCKET_FIN_WAIT1 || record.state == SOCKET_FIN_WAIT2 ||
         record.state == SOCKET_CLOSING || record.state == SOCKET_LAST_ACK;
}

// By the sequence numbers, so that a SYN counts as a byte.
Value sent_with_syn(const socket_record& record) {
  const bool sent_fin = is_shut(record) && record.snd_nxt == record.write_seq;
  return static_cast<Value>(record.bytes_acked) + ticks_between(record.snd_una, record.snd_nxt) -
         (sent_fin ? 1 : 0);
}

// A SYN and a FIN each take a sequence number, and are counted with the bytes.
void count_bytes(const socket_record& record, Socket& socket) {
  const Value sent = sent_with_syn(record);
  // An accepted socket inherits its listener's limit. That may be 0, but it has no SYN among its bytes
  // either.
  socket.accepted =
      socket.phase != Socket::Phase::connecting &&
      (record.max_ack_backlog != 0 || sent == static_cast<Value>(record.bytes_sent - record.bytes_retrans));
  // A byte that is on its way out makes up for a SYN.
  socket.end_is_guessed = socket.phase != Socket::Phase::connecting &&
                          (Socket::is_torn(record) || (socket.accepted && record.max_ack_backlog == 0 &&
                                                       record.snd_nxt != record.write_seq));
  const uint32_t syn = socket.accepted ? 0 : 1;
  const Value got_fin = socket.peer_closed ? 1 : 0;
  socket.sent_bytes = std::max<Value>(sent - syn, 0);
  socket.received_bytes = std::max<Value>(static_cast<Value>(record.bytes_received) - got_fin, 0);
  socket.unread_bytes = std::max<Value>(ticks_between(record.copied_seq, record.rcv_nxt) - got_fin, 0);
  if (socket.phase == Socket::Phase::connected)
    socket.queued_bytes =
        std::max<Value>(ticks_between(record.snd_una, record.write_seq) - (is_shut(record) ? 1 : 0), 0);
  socket.first_sent = record.snd_una - static_cast<uint32_t>(record.bytes_acked) + syn;
  socket.first_received = record.rcv_nxt - static_cast<uint32_t>(record.bytes_received);
}

void find_obstacle(const socket_record& record, int64_t now_ns, int64_t tick_ns, Socket& socket) {
  constexpr uint8_t kProbeTimer = 3;
  // The timer that probes a closed window also runs when this machine cannot get a segment out.
  const bool is_probing = record.pending_timer == kProbeTimer && !socket.in_flight;
  const bool has_room = record.snd_wnd >= std::min<Value>(record.mss_cache, socket.queued_bytes);
  if (socket.queued_bytes > 0 && (record.snd_wnd == 0 || (is_probing && !has_room))) {
    socket.obstacle = Socket::Obstacle::closed_window;
    socket.obstacle_ns = ticks_between(record.lsndtime, record.jiffies) * tick_ns;
  } else if (socket.phase == Socket::Phase::connecting ||
             (socket.queued_bytes > 0 && record.retransmits > 0)) {
    socket.obstacle = Socket::Obstacle::no_acknowledgement;
    const int64_t unit_ns = record.usec_ts != 0 ? kMicrosecondNs : kMillisecond;
    if (record.retrans_stamp != 0)
      socket.obstacle_ns =
          ticks_between(record.retrans_stamp, static_cast<uint32_t>(now_ns / unit_ns)) * unit_ns;
    // The stamp is that of the recovery's first retransmission, and some bytes may have got through since.
    if (socket.phase == Socket::Phase::connected)
      socket.obstacle_ns =
          std::min(socket.obstacle_ns, ticks_between(record.rcv_tstamp, record.jiffies) * tick_ns);
  } else if (socket.queued_bytes > 0 && is_probing) {
    socket.obstacle = Socket::Obstacle::no_acknowledgement;
  }
}

// Where the last send and the last receipt fell in one tick.
bool sent_after_receiving(const socket_record& record, int64_t tick_ns) {
  if (record.snd_una != record.write_seq) return true;
  // A bare acknowledgement leaves snd_wl1 at the end of what was received, and data leaves it before that.
  if (record.snd_wl1 != record.rcv_nxt) return false;
  // The answer to a keep-alive probe is a bare one too. But a quick reply leaves the socket in ping-pong
  // mode.
  const bool was_probed = ticks_between(record.lsndtime, record.rcv_tstamp) * tick_ns > kSecond / 2;
  return !was_probed || record.pingpong != 0;
}

void find_speaker(const socket_record& record, int64_t tick_ns, Socket& socket) {
  const Value since_sent = ticks_between(record.lsndtime, record.jiffies);
  const Value since_received = ticks_between(record.lrcvtime, record.jiffies);
  bool self = socket.received_bytes == 0;
  if (socket.sent_bytes != 0 && socket.received_bytes != 0)
    self = since_sent != since_received ? since_sent < since_received : sent_after_receiving(record, tick_ns);
  if (socket.sent_bytes != 0 || socket.received_bytes != 0)
    socket.spoke_last = self ? Socket::Speaker::self : Socket::Speaker::peer;
  socket.silence_ns = (self ? since_sent : since_received) * tick_ns;
}

void decode_connection(const socket_record& record, int64_t now_ns, int64_t tick_ns, Socket& socket) {
  constexpr uint8_t kRecovery = 3;  // and Loss is above it
  constexpr int64_t kSmoothedRttScale = 8;
  socket.peer_closed = (record.flags & SOCKET_GOT_FIN) != 0;
  socket.segments = record.data_segs_out;
  socket.retransmits = record.total_retrans;
  socket.delivered = record.delivered;
  socket.received_segments = record.data_segs_in;
  socket.early_segments = record.rcv_ooopack;
  socket.has_gap = record.has_out_of_order != 0;
  socket.receiving_rtt_ns = record.rcv_rtt_us * kMicrosecondNs / kSmoothedRttScale;
  socket.in_flight = record.packets_out != 0;
  socket.recovering = socket.in_flight && record.ca_state >= kRecovery;
  socket.rtt_ns = record.srtt_us * kMicrosecondNs / kSmoothedRttScale;
  socket.least_rtt_ns = std::min(record.rtt_min_us * kMicrosecondNs, socket.rtt_ns);
  count_bytes(record, socket);
  find_obstacle(record, now_ns, tick_ns, socket);
  find_speaker(record, tick_ns, socket);
}

}  // namespace

uint64_t Socket::id_of(const socket_record& record) {
  return mix(record.sock, uint64_t{record.local_port} << 16U | record.remote_port);
}

Socket Socket::decode(const socket_record& record, int64_t now_ns, int64_t tick_ns) {
  Socket socket{
      .kind = socket_kind(record), .phase = socket_phase(record), .netns = record.netns, .id = id_of(record)};
  if (socket.kind == Kind::tcp || socket.kind == Kind::udp) {
    socket.local = address_in(record, record.local, record.local_port);
    socket.remote = address_in(record, record.remote, record.remote_port);
  }
  if (socket.phase == Phase::listening) {
    socket.queue = {record.queue_length, record.max_ack_backlog, record.drops, record.queue_head};
    if (socket.kind == Kind::tcp && record.queue_head != 0)
      socket.queue.head_age_ns = ticks_between(record.head_lsndtime, record.jiffies) * tick_ns;
  } else if (socket.kind == Kind::tcp) {
    decode_connection(record, now_ns, tick_ns, socket);
  } else if (socket.kind == Kind::unix_domain) {
    socket.first_sent = UNIX_SEQUENCE(record.unix_peer);
    if (record.unix_peer != 0) socket.peer_id = id_of({.sock = record.unix_peer});
  }
  return socket;
}

bool Socket::is_torn(const socket_record& record) {
  return record.max_ack_backlog == 0 &&
         sent_with_syn(record) < static_cast<Value>(record.bytes_sent - record.bytes_retrans);
}

std::string Socket::name() const {
  if (kind == Kind::unix_domain) return unix_name(path, inode);
  const SocketAddress& address = remote.port != 0 ? remote : local;
  return kind == Kind::udp ? udp_name(address) : tcp_name(address);
}

uint64_t Socket::pair_key() const {
  return accepted ? mix(first_received, first_sent) : mix(first_sent, first_received);
}

bool Socket::serves(const Socket& client) const {
  if (kind != client.kind || client.accepted) return false;
  if (kind == Kind::unix_domain) return path == client.path && netns == client.netns;
  if (client.remote.port != local.port) return false;
  const bool is_within_namespace = client.remote.is_loopback() || client.remote.host == client.local.host;
  if (is_within_namespace && client.netns != netns) return false;
  if (!local.is_any()) return client.remote.host == local.host;
  return is_within_namespace || (queue.head != 0 && client.remote.host == remote.host);
}

Value Socket::unanswered_ns() const {
  const Speaker client = accepted ? Speaker::peer : Speaker::self;
  return spoke_last == client && !peer_closed ? silence_ns : 0;
}

int64_t jiffy_ns() {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  return resolution.tv_nsec;
}

}  // namespace kerntop
