// A query to a name server, over a UDP socket that is connected to it.
#include <netinet/in.h>

#include "base/text.hpp"
#include "collectors/waits/network/socket_waits.hpp"
#include "collectors/waits/network/tcp_state.hpp"

namespace kerntop {
namespace {

// A connected socket notes the CPU on which each packet came in.
bool has_ever_received(const KernelObject& sock) {
  return static_cast<int32_t>(sock.number("sock_common.skc_incoming_cpu")) >= 0;
}

}  // namespace

bool is_udp(const KernelObject& sock) {
  const uint64_t family = sock.number("sock_common.skc_family");
  return (family == AF_INET || family == AF_INET6) && sock.number("sock.sk_protocol") == IPPROTO_UDP;
}

Holding silent_name_server(const SocketAddress& server, const std::string& confirm) {
  // A server that has to ask others may take some hundreds of milliseconds.
  constexpr int64_t kPatienceNs = 500 * kMillisecond;
  Holding silent{.certain = true, .culprit = {Culprit::Kind::network, server.text()}};
  silent.identity = {&waits::dns, udp_name(server),
                     fmt::format("for the name server {}, which does not answer", server.text()), confirm};
  silent.flow = WaitFlow::awaits_reply;
  silent.patience_ns = kPatienceNs;
  return silent;
}

std::optional<Wait> wait_on_name_server(const KernelObject& sock, SocketUse use) {
  if (!is_udp(sock)) return std::nullopt;
  const SocketAddress server = remote_address(sock);
  if (server.port != kNameServerPort || use == SocketUse::writes) return std::nullopt;

  const Holding silent =
      silent_name_server(server, ss_beside_waiter("-unp dst " + shell_word(server.text())));
  Wait wait = socket_wait_on(sock, inode_of_sock(sock), use);
  wait.look = [sock, use, silent](Lookups& /*lookups*/) {
    Holding holding = silent;
    if (!has_ever_received(sock)) {
      holding.asked_before_sleeping = use == SocketUse::reads;
      return holding;
    }
    // An event loop keeps its socket between queries. One that blocks may have had one answer of two.
    holding.owed = use == SocketUse::reads;
    holding.longest_ns = kLongestNameQueryNs;
    return holding;
  };
  return wait;
}

}  // namespace kerntop
