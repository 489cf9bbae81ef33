// Unix sockets, which point at their peers.
#include <sys/un.h>

#include "collectors/waits/mechanism.hpp"

namespace kerntop {
namespace {

uint64_t inode_of_sock(const KernelObject& sock) {
  return sock.follow("sock.sk_socket").follow("socket.file").follow("file.f_inode").number("inode.i_ino");
}

std::string bound_name(const KernelObject& sock) {
  const KernelObject address = sock.follow("unix_sock.addr");
  const std::string whole = address.member("unix_address.name")
                                .bytes(std::min(address.number("unix_address.len"), sizeof(sockaddr_un)));
  std::string name = whole.substr(std::min(whole.size(), offsetof(sockaddr_un, sun_path)));
  if (name.starts_with('\0')) name[0] = '@';
  return name.substr(0, name.find('\0'));
}

Holding unix_peer(const KernelObject& sock, const KernelObject& peer, Wait::Flow flow, Lookups& lookups) {
  constexpr size_t kControlBlockBytes = 48;
  const KernelObject queue = peer.member("sock.sk_receive_queue");
  // What a socket has sent is charged to it until it is read, on top of a count of 1.
  if (flow == Wait::Flow::awaits_reply &&
      (sock.number("sock.sk_wmem_alloc") <= 1 || queue.number("sk_buff_head.qlen") == 0))
    return {.owed = false};
  // Until a connection is accepted, it is the listener's.
  const KernelObject reader = peer.follow("sock.sk_socket") ? peer : peer.follow("unix_sock.listener");
  const KernelObject socket = reader.follow("sock.sk_socket");
  Holding holding = socket ? held_by(lookups.openers({socket.address(), inode_of_sock(reader)})) : Holding{};
  // The oldest buffer's control block says how much of it has been read.
  const KernelObject oldest = queue.pointer();
  holding.progress = mix(oldest.address(), hash_text(oldest.member("sk_buff.cb").bytes(kControlBlockBytes)));
  return holding;
}

}  // namespace

Wait wait_on_unix_socket(const KernelObject& sock, const KernelObject& peer, Wait::Flow flow) {
  std::string name = bound_name(peer);
  if (name.empty()) name = bound_name(sock);
  if (name.empty()) name = fmt::format("[{}]", inode_of_sock(sock));
  Wait wait = peer_wait(peer, flow == Wait::Flow::awaits_reply ? waits::unread_request : waits::full_socket,
                        "unix:" + name);
  wait.object = mix(mix(wait.object, inode_of_sock(sock)), static_cast<uint64_t>(flow));
  wait.flow = flow;
  wait.progress_repeats = true;
  wait.tripwire = sock.member("sock.sk_wmem_alloc").address();
  wait.look = [sock, peer, flow](Lookups& lookups) { return unix_peer(sock, peer, flow, lookups); };
  return wait;
}

}  // namespace kerntop
