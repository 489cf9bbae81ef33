// Unix sockets, which point at their peers.
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.hpp"
#include "collectors/sockets/socket_names.hpp"
#include "collectors/waits/network/socket_waits.hpp"
#include "collectors/waits/task_ids.hpp"

namespace kerntop {
namespace {

// The bytes of its sun_path.
std::string bound_path(const KernelObject& sock) {
  const KernelObject address = sock.follow("unix_sock.addr");
  const std::string whole = address.member("unix_address.name")
                                .bytes(std::min(address.number("unix_address.len"), sizeof(sockaddr_un)));
  return whole.substr(std::min(whole.size(), offsetof(sockaddr_un, sun_path)));
}

class UnixLook {
 public:
  UnixLook(const KernelObject& sock, const KernelObject& peer, SocketUse use)
      : sock_(sock),
        peer_(peer),
        use_(use),
        is_server_(is_unix_server(sock)),
        is_client_(is_unix_server(peer)),
        path_(bound_path(peer.follow("unix_sock.addr") ? peer : sock)),
        name_(unix_name(path_, inode_of_sock(sock))) {}

  Holding operator()(Lookups& lookups) const {
    if (use_ == SocketUse::awaits_client) return reader(lookups, waits::answer, "for its client");
    if (peer_.number("sock_common.skc_state") == TCP_LISTEN) return full_listener(lookups);
    if (use_ == SocketUse::writes) return unread(lookups, waits::full_socket, WaitFlow::awaits_room);
    // What a socket has sent is charged to it until it is read, on top of a count of 1.
    const bool has_unread =
        sock_.number("sock.sk_wmem_alloc") > 1 && queue().number("sk_buff_head.qlen") != 0;
    if (has_unread || is_unaccepted()) return unread(lookups, waits::unread_request, WaitFlow::awaits_reply);
    if (!is_client_) return {.owed = false};
    // Nothing says who spoke last, so this may be a subscriber, or a connection in a pool.
    Holding holding = reader(lookups, waits::answer, "for an answer from", true);
    holding.only_if_holder_is_stuck = true;
    holding.is_request = use_ == SocketUse::reads;
    holding.only_for_others = use_ == SocketUse::watches;
    holding.certain = holding.certain && use_ == SocketUse::reads;
    return holding;
  }

 private:
  [[nodiscard]] KernelObject queue() const { return peer_.member("sock.sk_receive_queue"); }

  [[nodiscard]] bool is_unaccepted() const {
    constexpr uint64_t kOrphaned = 1;
    return is_client_ && !peer_.follow("sock.sk_socket") &&
           (peer_.number("sock_common.skc_flags") & kOrphaned) == 0;
  }

  // Until a connection is accepted, it is the listener's.
  Holding reader(Lookups& lookups, const WaitKind& kind, std::string phrase, bool on_spec = false) const {
    const KernelObject sock = peer_.follow("sock.sk_socket") ? peer_ : peer_.follow("unix_sock.listener");
    const KernelObject socket = sock.follow("sock.sk_socket");
    Holding holding =
        socket ? held_by(lookups.openers({socket.address(), inode_of_sock(sock), on_spec})) : Holding();
    if (!socket && is_unaccepted()) holding = whoever_listened();
    holding.identity = {
        .kind = &kind, .name = name_, .phrase = std::move(phrase), .is_open_ended = &kind == &waits::answer};
    if (!path_.empty() && !holding.tasks.empty()) {
      holding.identity->confirm =
          ss_beside_holder("-xanp src " + shell_word(name_.substr(name_.find(':') + 1)));
    }
    return holding;
  }

  // Older kernels keep only who called listen(), which may have left the work to a child.
  [[nodiscard]] Holding whoever_listened() const {
    const KernelObject task = task_of_pid(sock_.follow("sock.sk_peer_pid"));
    return task ? Holding{.tasks = {task.address()}, .by_process = true} : Holding();
  }

  Holding unread(Lookups& lookups, const WaitKind& kind, WaitFlow flow) const {
    constexpr size_t kControlBlockBytes = 48;
    Holding holding = reader(lookups, kind, (is_unaccepted() ? "on the accept queue of " : "on ") + name_);
    holding.flow = flow;
    // The oldest buffer's control block says how much of it has been read.
    const KernelObject oldest = queue().pointer();
    holding.progress =
        mix(oldest.address(), hash_text(oldest.member("sk_buff.cb").bytes(kControlBlockBytes)));
    if (flow == WaitFlow::awaits_room) return holding;
    holding.is_request = is_client_;
    // What a server has sent may never be read, and an event loop need not be waiting for an answer.
    holding.only_if_holder_is_stuck = !is_unaccepted() && (is_server_ || use_ == SocketUse::watches);
    // A relay hands its child input that the child may have no use for.
    holding.only_for_others = use_ == SocketUse::watches && !is_client_;
    return holding;
  }

  Holding full_listener(Lookups& lookups) const {
    Holding holding = reader(lookups, waits::connect, "on the full accept queue of " + name_);
    holding.is_request = true;
    return holding;
  }

  KernelObject sock_;
  KernelObject peer_;
  SocketUse use_;
  bool is_server_;
  bool is_client_;
  std::string path_;
  std::string name_;
};

}  // namespace

bool is_unix_server(const KernelObject& sock) {
  return sock.follow("unix_sock.addr") && sock.number("sock.sk_type") != SOCK_DGRAM &&
         !sock.follow("unix_sock.peer").follow("unix_sock.addr");
}

Wait wait_on_unix_socket(const KernelObject& sock, const KernelObject& peer, SocketUse use) {
  Wait wait = socket_wait_on(sock, inode_of_sock(sock), use);
  wait.progress_repeats = true;
  wait.tripwire = sock.member("sock.sk_wmem_alloc").address();
  wait.look = UnixLook(sock, peer, use);
  return wait;
}

}  // namespace kerntop
