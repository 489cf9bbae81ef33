// Which socket a thread waits on, and whether to read or to write.
#include <netinet/in.h>
#include <sys/stat.h>

#include "collectors/waits/mechanism.hpp"

namespace kerntop {
namespace {

KernelObject socket_of(const KernelObject& file) {
  return S_ISSOCK(file.follow("file.f_inode").number("inode.i_mode")) ? file.follow("file.private_data")
                                                                      : file.memory().at(0);
}

std::optional<Wait> wait_on_socket(const KernelObject& socket, bool to_write) {
  const Wait::Flow flow = to_write ? Wait::Flow::awaits_room : Wait::Flow::awaits_reply;
  const KernelObject sock = socket.follow("socket.sk");
  const uint64_t family = sock.number("sock_common.skc_family");
  if (family == AF_UNIX) {
    const KernelObject peer = sock.follow("unix_sock.peer");
    return peer ? std::optional(wait_on_unix_socket(sock, peer, flow)) : std::nullopt;
  }
  enum : uint64_t { kEstablished = 1, kFinSent = 4, kFinAcknowledged = 5, kFinReceived = 8 };
  const uint64_t state = sock.number("sock_common.skc_state");
  const bool connected =
      state == kEstablished || state == kFinSent || state == kFinAcknowledged || state == kFinReceived;
  const bool is_tcp = (family == AF_INET || family == AF_INET6) &&
                      sock.number("sock.sk_protocol") == IPPROTO_TCP &&
                      sock.number("sock.sk_type") == SOCK_STREAM;
  return is_tcp && connected ? std::optional(wait_on_tcp_socket(sock, flow)) : std::nullopt;
}

// A datagram for a full queue, and a connection to a full backlog, wait at the other socket.
std::optional<Wait> wait_at_other_socket(Sleeper& sleeper, const KernelObject& socket) {
  const KernelObject sock = socket.follow("socket.sk");
  if (sock.number("sock_common.skc_family") != AF_UNIX) return std::nullopt;
  for (const KernelObject& head : sleeper.queue_heads()) {
    const KernelObject other = head.container("socket_wq.wait").container("unix_sock.peer_wq");
    if (other.number("sock_common.skc_family") == AF_UNIX &&
        other.follow("sock.sk_socket").follow("socket.sk") == other)
      return wait_on_unix_socket(sock, other, Wait::Flow::awaits_room);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Wait> socket_wait(Sleeper& sleeper) {
  if (const Polled polled = polled_file(sleeper); polled.file)
    return wait_on_socket(socket_of(polled.file), polled.to_write);
  const bool reads =
      sleeper.calls({CALL_read, CALL_readv, CALL_preadv2, CALL_recvfrom, CALL_recvmsg, CALL_recvmmsg});
  const bool connects = sleeper.calls({CALL_connect});
  if (!reads && !connects &&
      !sleeper.calls({CALL_write, CALL_writev, CALL_pwritev2, CALL_sendto, CALL_sendmsg, CALL_sendmmsg,
                      CALL_sendfile, CALL_splice}))
    return std::nullopt;
  const KernelObject socket = socket_of(sleeper.file_argument(sleeper.calls({CALL_splice}) ? 2 : 0));
  if (!socket) return std::nullopt;
  if (!connects && sleeper.is_queued_on(socket.member("socket.wq").member("socket_wq.wait")))
    return wait_on_socket(socket, !reads);
  return reads ? std::nullopt : wait_at_other_socket(sleeper, socket);
}

}  // namespace kerntop
