// TCP connections, whose other end is found by its ports and proved by its sequence numbers. That holds
// across network namespaces, whatever addresses each side sees.
#include <arpa/inet.h>

#include "collectors/waits/mechanism.hpp"

namespace kerntop {
namespace {

uint16_t local_port(const KernelObject& sock) {
  return static_cast<uint16_t>(sock.number("sock_common.skc_num"));
}
uint16_t remote_port(const KernelObject& sock) {
  return ntohs(static_cast<uint16_t>(sock.number("sock_common.skc_dport")));
}

std::string address_text(const KernelObject& sock, Id version4, Id version6) {
  const bool is_six = sock.number("sock_common.skc_family") == AF_INET6;
  std::string bytes = sock.member(is_six ? version6 : version4).bytes(sizeof(in6_addr));
  bytes.resize(sizeof(in6_addr));
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_six ? AF_INET6 : AF_INET, bytes.data(), text.data(), text.size());
  const std::string address = text.data();
  constexpr std::string_view kMapped = "::ffff:";
  if (address.starts_with(kMapped)) return address.substr(kMapped.size());
  return is_six ? "[" + address + "]" : address;
}

bool receives_from(const KernelObject& receiver, const KernelObject& sender) {
  const uint64_t acknowledged = sender.number("tcp_sock.snd_una");
  const auto received = static_cast<uint32_t>(receiver.number("tcp_sock.rcv_nxt") - acknowledged);
  return received <= static_cast<uint32_t>(sender.number("tcp_sock.snd_nxt") - acknowledged);
}

bool are_connected(const KernelObject& sock, const KernelObject& other) {
  return other && other != sock && remote_port(other) == local_port(sock) &&
         local_port(other) == remote_port(sock) && receives_from(other, sock) && receives_from(sock, other);
}

struct TcpPeer {
  KernelObject sock;
  std::vector<opener_record> openers;
};

KernelObject sock_of(KernelMemory& memory, const opener_record& opener) {
  return memory.at(opener.file).follow("file.private_data").follow("socket.sk");
}

KernelObject find_unaccepted(const KernelObject& sock, const KernelObject& listener) {
  constexpr size_t kLongestBacklog = 4096;
  KernelObject request =
      listener.member("inet_connection_sock.icsk_accept_queue").follow("request_sock_queue.rskq_accept_head");
  for (size_t count = 0; request && count < kLongestBacklog;
       ++count, request = request.follow("request_sock.dl_next")) {
    if (remote_port(request) == local_port(sock) && are_connected(sock, request.follow("request_sock.sk")))
      return request.follow("request_sock.sk");
  }
  return sock.memory().at(0);
}

// Until a connection is accepted, it is the listener's.
TcpPeer find_peer(const KernelObject& sock, Lookups::FileQuestion question, Lookups& lookups) {
  KernelMemory& memory = sock.memory();
  TcpPeer peer{memory.at(0), {}};
  question.wanted = PORTS_KEY(remote_port(sock), htons(local_port(sock)));
  for (const opener_record& opener : lookups.openers(question)) {
    if (!are_connected(sock, sock_of(memory, opener))) continue;
    peer.sock = sock_of(memory, opener);
    peer.openers.push_back(opener);
  }
  if (peer.sock) return peer;
  question.wanted = PORTS_KEY(remote_port(sock), 0);
  for (const opener_record& opener : lookups.openers(question)) {
    if (!peer.sock) {
      peer.sock = find_unaccepted(sock, sock_of(memory, opener));
      if (peer.sock) peer.openers.push_back(opener);
    } else if (opener.file == peer.openers[0].file) {
      peer.openers.push_back(opener);
    }
  }
  return peer;
}

uint32_t unread_bytes(const KernelObject& sock) {
  constexpr uint64_t kFinReceived = 8;
  const auto unread =
      static_cast<uint32_t>(sock.number("tcp_sock.rcv_nxt") - sock.number("tcp_sock.copied_seq"));
  // The end of the stream takes a sequence number too.
  return unread - (unread != 0 && sock.number("sock_common.skc_state") == kFinReceived ? 1 : 0);
}

class TcpLook {
 public:
  TcpLook(const KernelObject& sock, Wait::Flow flow, uint64_t instance, bool is_local)
      : sock_(sock),
        flow_(flow),
        question_{.instance = instance, .on_spec = flow == Wait::Flow::awaits_reply},
        is_local_(is_local) {}

  Holding operator()(Lookups& lookups) {
    TcpPeer peer = find_peer(sock_, question_, lookups);
    // The peer may have been accepted, or handed to another process, since it was last searched for.
    if (!peer.sock && (is_local_ || was_found_)) {
      Lookups::FileQuestion again = question_;
      again.afresh = true;
      peer = find_peer(sock_, again, lookups);
    }
    was_found_ = was_found_ || peer.sock;
    if (flow_ == Wait::Flow::awaits_reply && (!peer.sock || unread_bytes(peer.sock) == 0))
      return {.owed = false};
    Holding holding = held_by(peer.openers);
    holding.progress = peer.sock ? peer.sock.number("tcp_sock.copied_seq") : sock_.number("tcp_sock.snd_una");
    return holding;
  }

 private:
  KernelObject sock_;
  Wait::Flow flow_;
  Lookups::FileQuestion question_;
  bool is_local_;
  bool was_found_ = false;
};

}  // namespace

Wait wait_on_tcp_socket(const KernelObject& sock, Wait::Flow flow) {
  const std::string remote = address_text(sock, "sock_common.skc_daddr", "sock_common.skc_v6_daddr");
  const std::string local = address_text(sock, "sock_common.skc_rcv_saddr", "sock_common.skc_v6_rcv_saddr");
  const uint64_t inode =
      sock.follow("sock.sk_socket").follow("socket.file").follow("file.f_inode").number("inode.i_ino");
  Wait wait = peer_wait(sock, flow == Wait::Flow::awaits_reply ? waits::unread_request : waits::full_socket,
                        fmt::format("tcp:{}:{}", remote, remote_port(sock)));
  wait.object = mix(mix(wait.object, inode), static_cast<uint64_t>(flow));
  wait.flow = flow;
  wait.tripwire = sock.member("tcp_sock.snd_una").address();
  wait.look = TcpLook(sock, flow, inode, remote == local || remote.starts_with("127."));
  return wait;
}

}  // namespace kerntop
