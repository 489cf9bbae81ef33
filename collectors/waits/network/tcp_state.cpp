#include "collectors/waits/network/tcp_state.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "collectors/sockets/socket.hpp"

namespace kerntop {
namespace {

// A copy of the start of a structure, which saves a system call for each member.
class CopiedStructure {
 public:
  CopiedStructure(const KernelObject& object, Id type) : memory_(object.memory()) {
    if (const Member* whole = memory_.layout(type)) bytes_ = object.bytes(whole->size);
  }

  [[nodiscard]] std::string_view bytes(Id name) const {
    const Member* member = memory_.layout(name);
    if (member != nullptr && member->offset + member->size <= bytes_.size())
      return std::string_view(bytes_).substr(member->offset, member->size);
    was_complete_ = false;
    return {};
  }
  // Whether it had each member that has been asked for.
  [[nodiscard]] bool was_complete() const { return was_complete_; }
  [[nodiscard]] uint64_t number(Id name) const {
    uint64_t value = 0;
    bytes(name).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  [[nodiscard]] uint32_t word(Id name) const { return static_cast<uint32_t>(number(name)); }
  [[nodiscard]] int64_t microseconds_as_ns(Id name) const {
    return static_cast<int64_t>(number(name) * 1000);
  }

 private:
  KernelMemory& memory_;
  std::string bytes_;
  mutable bool was_complete_ = true;
};

SocketAddress local_of(const CopiedStructure& sock) {
  const bool is_six = sock.number("sock_common.skc_family") == AF_INET6;
  return SocketAddress::of(
      sock.bytes(is_six ? Id("sock_common.skc_v6_rcv_saddr") : Id("sock_common.skc_rcv_saddr")),
      static_cast<uint16_t>(sock.number("sock_common.skc_num")));
}

SocketAddress remote_of(const CopiedStructure& sock) {
  const bool is_six = sock.number("sock_common.skc_family") == AF_INET6;
  return SocketAddress::of(sock.bytes(is_six ? Id("sock_common.skc_v6_daddr") : Id("sock_common.skc_daddr")),
                           ntohs(static_cast<uint16_t>(sock.number("sock_common.skc_dport"))));
}

// An accepted socket inherits its listener's limit. That can be 0, but only a client counts a SYN among the
// bytes that were acknowledged.
bool made_the_connection(const CopiedStructure& tcp) {
  if (tcp.number("sock.sk_max_ack_backlog") != 0) return false;
  const uint64_t state = tcp.number("sock_common.skc_state");
  const bool has_sent_fin = (state == TCP_FIN_WAIT1 || state == TCP_FIN_WAIT2) &&
                            tcp.word("tcp_sock.snd_nxt") == tcp.word("tcp_sock.write_seq");
  const uint32_t in_flight = tcp.word("tcp_sock.snd_nxt") - tcp.word("tcp_sock.snd_una");
  return tcp.number("tcp_sock.bytes_acked") + in_flight !=
         tcp.number("tcp_sock.bytes_sent") - tcp.number("tcp_sock.bytes_retrans") + (has_sent_fin ? 1 : 0);
}

int32_t jiffies_from_heard_to_spoke(const CopiedStructure& tcp) {
  return static_cast<int32_t>(tcp.word("tcp_sock.lsndtime") -
                              tcp.word("inet_connection_sock.icsk_ack.lrcvtime"));
}

bool sent_the_last_data(const CopiedStructure& tcp) {
  // No acknowledgement of data is delayed for longer.
  constexpr int64_t kLongestAckDelayNs = 500 * kMillisecond;
  if (tcp.number("tcp_sock.data_segs_out") == 0) return false;
  if (tcp.number("tcp_sock.data_segs_in") == 0) return true;
  if (const int32_t lead = jiffies_from_heard_to_spoke(tcp); lead != 0) return lead > 0;
  // Both fell into one jiffy. If the peer's last segment began where its data end, it was a bare
  // acknowledgement.
  if (tcp.word("tcp_sock.snd_wl1") != tcp.word("tcp_sock.rcv_nxt")) return false;
  // So is its reply to a keep-alive probe. But a socket stays in ping-pong mode only if it had the last word.
  const auto ack_delay =
      static_cast<int32_t>(tcp.word("tcp_sock.rcv_tstamp") - tcp.word("tcp_sock.lsndtime"));
  return ack_delay * jiffy_ns() < kLongestAckDelayNs ||
         tcp.number("inet_connection_sock.icsk_ack.pingpong") != 0;
}

TcpState::Obstacle obstacle_of(const CopiedStructure& tcp) {
  using enum TcpState::Obstacle;
  // One time-out is an ordinary loss.
  constexpr uint64_t kTimeoutsOfStall = 2;
  const uint64_t timeouts = tcp.number("inet_connection_sock.icsk_retransmits");
  if (tcp.number("sock_common.skc_state") == TCP_SYN_SENT) return timeouts > 0 ? no_reply_to_connect : none;
  if (tcp.word("tcp_sock.snd_una") == tcp.word("tcp_sock.write_seq")) return none;
  // Bytes that cannot even leave this machine are probed for, like a closed window.
  if (tcp.number("inet_connection_sock.icsk_probes_out") >= kTimeoutsOfStall) return no_acknowledgement;
  const uint32_t window = tcp.word("tcp_sock.snd_wnd");
  if (window == 0 || (tcp.number("tcp_sock.packets_out") == 0 && window < tcp.word("tcp_sock.mss_cache")))
    return closed_window;
  return timeouts >= kTimeoutsOfStall ? no_acknowledgement : none;
}

bool receives_from(const TcpState& receiver, const TcpState& sender) {
  return receiver.first_received - sender.first_sent <= 1;
}

}  // namespace

TcpState::TcpState(const KernelObject& tcp_sock) : sock(tcp_sock) {
  const CopiedStructure tcp(sock, "tcp_sock");
  const uint64_t state = tcp.number("sock_common.skc_state");
  is_connecting = state == TCP_SYN_SENT;
  is_connected =
      state == TCP_ESTABLISHED || state == TCP_FIN_WAIT1 || state == TCP_FIN_WAIT2 || state == TCP_CLOSE_WAIT;
  is_client = is_connecting || made_the_connection(tcp);
  local = local_of(tcp);
  remote = remote_of(tcp);
  network_namespace = tcp.number("sock_common.skc_net");

  acknowledged = tcp.word("tcp_sock.snd_una");
  sent = tcp.word("tcp_sock.snd_nxt");
  written = tcp.word("tcp_sock.write_seq");
  received = tcp.word("tcp_sock.rcv_nxt");
  read = tcp.word("tcp_sock.copied_seq");
  first_sent = acknowledged - tcp.word("tcp_sock.bytes_acked");
  first_received = received - tcp.word("tcp_sock.bytes_received");
  // The end of the stream takes a sequence number too.
  unread_bytes = received - read - (received != read && state == TCP_CLOSE_WAIT ? 1 : 0);
  bytes_sent = tcp.number("tcp_sock.bytes_acked");
  bytes_received = tcp.number("tcp_sock.bytes_received");
  segments_sent = tcp.word("tcp_sock.data_segs_out");
  segments_received = tcp.word("tcp_sock.data_segs_in");
  spoke_last = sent_the_last_data(tcp) && state != TCP_CLOSE_WAIT;
  obstacle = obstacle_of(tcp);

  spoke_ns = tcp.microseconds_as_ns("tcp_sock.first_tx_mstamp");
  if (segments_sent != 0 && segments_received != 0)
    heard_ns = spoke_ns - jiffies_from_heard_to_spoke(tcp) * jiffy_ns();
  // With nothing in flight and an open window, the last delivery was of some earlier exchange.
  if (sent != acknowledged || obstacle == Obstacle::closed_window)
    last_moved_ns = tcp.microseconds_as_ns("tcp_sock.delivered_mstamp");
  // Nothing is concluded from a part.
  if (!tcp.was_complete()) is_connecting = is_connected = false;
  last_read_ns = tcp.microseconds_as_ns("tcp_sock.rcvq_space.time");
}

bool TcpState::is_other_end_of(const TcpState& other) const {
  return is_connected && sock != other.sock && receives_from(*this, other) && receives_from(other, *this);
}

KernelObject tcp_sock_in(const KernelObject& sock) {
  const uint64_t family = sock.number("sock_common.skc_family");
  if ((family != AF_INET && family != AF_INET6) || sock.number("sock.sk_type") != SOCK_STREAM)
    return sock.memory().at(0);
  const uint64_t protocol = sock.number("sock.sk_protocol");
  if (protocol == kMultipathTcp) return sock.follow("mptcp_sock.first");
  return protocol == IPPROTO_TCP ? sock : sock.memory().at(0);
}

SocketAddress local_address(const KernelObject& sock) { return local_of({sock, "sock_common"}); }
SocketAddress remote_address(const KernelObject& sock) { return remote_of({sock, "sock_common"}); }

}  // namespace kerntop
