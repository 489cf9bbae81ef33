// Which socket a thread waits on, and whether to read or to write.
#include <netinet/in.h>
#include <sys/stat.h>

#include "collectors/waits/network/socket_waits.hpp"
#include "collectors/waits/network/tcp_state.hpp"

namespace kerntop {
namespace {

// A datagram for a full queue, and a connection to a full backlog, wait at the other socket.
std::optional<Wait> wait_at_other_socket(Sleeper& sleeper, const KernelObject& sock) {
  if (sock.number("sock_common.skc_family") != AF_UNIX) return std::nullopt;
  for (const KernelObject& head : sleeper.queue_heads()) {
    const KernelObject other = head.container("socket_wq.wait").container("unix_sock.peer_wq");
    if (other.number("sock_common.skc_family") == AF_UNIX &&
        other.follow("sock.sk_socket").follow("socket.sk") == other)
      return wait_on_unix_socket(sock, other, SocketUse::writes);
  }
  return std::nullopt;
}

}  // namespace

KernelObject sock_of_file(const KernelObject& file) {
  return S_ISSOCK(file.follow("file.f_inode").number("inode.i_mode"))
             ? file.follow("file.private_data").follow("socket.sk")
             : file.memory().at(0);
}

uint64_t inode_of_sock(const KernelObject& sock) {
  return sock.follow("sock.sk_socket").follow("socket.file").follow("file.f_inode").number("inode.i_ino");
}

Wait socket_wait_on(const KernelObject& sock, uint64_t inode, SocketUse use) {
  // One that polls a socket with a time-out is found now as a reader, and now as a watcher.
  const SocketUse kind = use == SocketUse::watches ? SocketUse::reads : use;
  return {.object = mix(mix(sock.address(), inode), static_cast<uint64_t>(kind)), .address = sock.address()};
}

std::string ss_beside_waiter(const std::string& arguments) {
  return fmt::format("nsenter -t {} -n ss {}", kWaiterInCommand, arguments);
}

std::string ss_beside_holder(const std::string& arguments) {
  return fmt::format("nsenter -t {} -n ss {}", kHolderInCommand, arguments);
}

std::optional<Wait> wait_on_socket(const KernelObject& sock, SocketUse use) {
  if (sock.number("sock_common.skc_family") == AF_UNIX) {
    const KernelObject peer = sock.follow("unix_sock.peer");
    return peer ? std::optional(wait_on_unix_socket(sock, peer, use)) : std::nullopt;
  }
  const KernelObject tcp = tcp_sock_in(sock);
  if (!tcp) return wait_on_name_server(sock, use);
  if (tcp.number("sock_common.skc_dport") == 0) return std::nullopt;
  return wait_on_tcp_socket(tcp, inode_of_sock(sock), use);
}

std::optional<Wait> socket_wait(Sleeper& sleeper) {
  if (const Polled polled = polled_file(sleeper); polled.file)
    return wait_on_socket(sock_of_file(polled.file), polled.to_write ? SocketUse::writes : SocketUse::reads);
  const bool reads =
      sleeper.calls({CALL_read, CALL_readv, CALL_preadv2, CALL_recvfrom, CALL_recvmsg, CALL_recvmmsg});
  const bool splices = sleeper.calls({CALL_splice});
  if (!reads && !splices &&
      !sleeper.calls({CALL_connect, CALL_write, CALL_writev, CALL_pwritev2, CALL_sendto, CALL_sendmsg,
                      CALL_sendmmsg, CALL_sendfile}))
    return std::nullopt;
  const auto is_queued_at = [&](const KernelObject& sock) {
    return sock &&
           sleeper.is_queued_on(sock.follow("sock.sk_socket").member("socket.wq").member("socket_wq.wait"));
  };
  const KernelObject first = sock_of_file(sleeper.file_argument(0));
  if (is_queued_at(first))
    return wait_on_socket(first, reads || splices ? SocketUse::reads : SocketUse::writes);
  const KernelObject target = splices ? sock_of_file(sleeper.file_argument(2)) : first;
  if (splices && is_queued_at(target)) return wait_on_socket(target, SocketUse::writes);
  return reads ? std::nullopt : wait_at_other_socket(sleeper, target);
}

}  // namespace kerntop
